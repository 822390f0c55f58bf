#!/usr/bin/env bash
# The commands, flags, exit codes and environment variables of the taut program, as release 0.1 offers them.
#
#   v0_1_program.sh TAUT RELU_MODEL    the model has the input x and the output y, both f32 (3, 4, 5)
set -euxo pipefail
taut=$1 model=$2

exits_with() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1))
}

"$taut" --help
"$taut" --version
exits_with 2 "$taut" no-such-command

cat >script.cc <<'SCRIPT'
#include <taut/taut.h>
int main(int, char** words) {
  taut::save_npy(words[1], taut::Array({3, 4, 5}, taut::DType::f32));
  return STATUS;
}
SCRIPT
CXX="${CXX:-c++} -DSTATUS=7" exits_with 7 "$taut" run script.cc -- x.npy

"$taut" run "$model" --input x=x.npy --output-dir long
TAUT_NUM_THREADS=1 "$taut" run "$model" -i x=x.npy -o short
cmp long/y.npy short/y.npy
TAUT_NUM_THREADS=none exits_with 1 "$taut" run "$model" -i x=x.npy -o short

for view in --graph --schedule --bounds --loops --llvm; do
  [[ $("$taut" show "$model" "$view" --input x=x.npy) ]]
done
"$taut" show "$model" --html report.html
[[ -s report.html ]]
exits_with 1 "$taut" show "$model" --size no_such_dimension=1

"$taut" build "$model" --output relu.o --name rectify --cpu aarch64-linux-gnu -i x=x.npy
grep rectify_run relu.h
CC=cc "$taut" build "$model" -o libmodel.so
grep model_run model.h
CC=false exits_with 1 "$taut" build "$model" -o libmodel.so
exits_with 1 "$taut" build "$model" -o relu.o --size no_such_dimension=1
