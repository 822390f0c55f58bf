// The parts of an Error, and places that are not lines of C++, as release 0.2 offers them.
#include "expect.h"

using namespace taut;

namespace {

void locations() {
  constexpr Location nowhere;
  expect(!nowhere.is_known() && !nowhere.is_cpp() && nowhere.text().empty());

  const Location here = Location::current();
  expect(here.is_known() && here.is_cpp() && here.line() == __LINE__ - 1);
  const std::source_location standard = here;
  const Location back = standard;
  expect(back.line() == here.line() && back.column() == standard.column());
  expect(std::string(back.function_name()) == standard.function_name() && std::string(back.file_name()) == __FILE__);

  const Location script = Location::in_file("train.py", 31);
  expect(script.is_known() && !script.is_cpp() && script.line() == 31 && script.text() == "train.py:31");
  expect(Location::named("the node conv1").text() == "the node conv1");
}

void errors() {
  const Error made(Location::named("place"), "cause", "state", "hint");
  expect(made.place().text() == "place" && made.cause() == "cause" && made.state() == "state" && made.hint() == "hint");
  expect(Error(Location(), "cause").hint().empty() && !Error("cause").place().is_known());
  expect(is_refused([] { throw InternalError("cause"); }));

  try {
    placeholder({-1}, DType::f32, "A", Location::in_file("train.py", 31));
    expect(false);
  } catch (const InternalError&) {
    expect(false);
  } catch (const Error& error) {
    expect(error.place().text() == "train.py:31" && !error.cause().empty());
  }
}

}  // namespace

int main() {
  locations();
  errors();
}
