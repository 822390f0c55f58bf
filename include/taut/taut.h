// The whole public API of Taut, but for <taut/importer.h> and <taut/runtime.h>.
#pragma once

#include <taut/accelerator.h>
#include <taut/array.h>
#include <taut/auto_schedule.h>
#include <taut/bounds.h>
#include <taut/dtype.h>
#include <taut/error.h>
#include <taut/explain.h>
#include <taut/export.h>
#include <taut/expr.h>
#include <taut/graph.h>
#include <taut/kernel.h>
#include <taut/npy.h>
#include <taut/operator.h>
#include <taut/ops.h>
#include <taut/ops_images.h>
#include <taut/ops_math.h>
#include <taut/pattern.h>
#include <taut/recur.h>
#include <taut/reduce.h>
#include <taut/scan.h>
#include <taut/schedule.h>
#include <taut/target.h>
#include <taut/tensor.h>
#include <taut/windowed_stage.h>
