// Operators on whole tensors.
#pragma once

#include <taut/tensor.h>
