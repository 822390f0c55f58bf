// What the ways of running a Loop share.
#pragma once

#include "onnx/node.h"

namespace taut::importer {

// The outputs of a body in one round, which is an i64 scalar. Its random operators draw anew in each.
Values outputs_of_round(detail::Conversion& conversion, const detail::OnnxGraph& body, detail::Scope captured,
                        const Tensor& round, const Values& inputs);

// The empty result of a loop with no rounds, for an output that would have been stacked.
Array stack_of_none(const detail::OnnxDeclaration& output);

// The outputs of a Loop node whose rounds the host runs, each by the kernels of a plan of the body's own. That takes
// any shapes, sequences and conditions, and can be interrupted. `states` starts with the condition.
Values loop_on_host(const Node& node, const Tensor& limit, const Values& states);

}  // namespace taut::importer
