#include "tests/support/files.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using enum DType;
using namespace std::string_literals;

class Npy : public InFolder {
 protected:
  std::string file(const std::string& descr, const std::string& shape, const std::string& data,
                   const std::string& fortran = "False", char version = 1) const {
    const std::string header = "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
    const std::string length = static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0');
    return write("a.npy", "\x93NUMPY"s + version + '\0' + length + header + data);
  }
  std::vector<double> converted(const Array& array, DType type) {
    save_npy(path("a.npy"), array);
    return numbers_of(
        load_npy(path("a.npy"), {.dtype = type, .notice = [&](const std::string& text) { notices_ += text; }}));
  }

  std::string notices_;
};

TEST_F(Npy, WritesWhatNumPyWrites) {
  save_npy(path("a.npy"), vector_of(i16, {1, -2}));
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(contents_of(path("a.npy")),
            "\x93NUMPY\1\0v\0"s + header + std::string(117 - header.size(), ' ') + "\n\1\0\xfe\xff"s);
}

TEST_F(Npy, ReadsBackEveryTypeAndRank) {
  for (const DType type : {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64}) {
    for (const std::vector<int64_t>& shape : {std::vector<int64_t>{}, {3}, {2, 0}, {2, 3, 4}}) {
      save_npy(path("a.npy"), random_array(type, shape, 1));
      const Array back = load_npy(path("a.npy"));
      EXPECT_EQ(back.dtype(), type);
      EXPECT_EQ(first_difference(back, random_array(type, shape, 1)), std::nullopt);
    }
  }
}

TEST_F(Npy, ReadsEveryVersionByteOrderAndAxisOrder) {
  for (const char version : {1, 2, 3}) {
    EXPECT_THAT(numbers_of(load_npy(file("'>i2'", "(2,)", "\1\0\xff\xfe"s, "False", version))), ElementsAre(256, -2));
  }
  EXPECT_THAT(numbers_of(load_npy(file("'>f2'", "()", "\x3e\0"s))), ElementsAre(1.5));
  EXPECT_THAT(load_npy(file("\"|b1\"", "(1L, 2L)", "\0\xff"s)).values<uint8_t>()[1], 1);
  EXPECT_THAT(numbers_of(load_npy(file("'|u1'", "(2, 3, 2)", "\0\6\2\10\4\12\1\7\3\11\5\13"s, "True"))),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
}

TEST_F(Npy, ReadsNumPysOtherNamesForTypes) {
  for (const auto& [descr, type] : {std::pair{"'<f'", f32},
                                    {"'float32'", f32},
                                    {"'|?'", boolean},
                                    {"'?'", boolean},
                                    {"'b'", i8},
                                    {"'=H'", u16},
                                    {"'half'", f16},
                                    {"'float'", f64},
                                    {"'l'", i64}}) {
    EXPECT_EQ(load_npy(file(descr, "(0,)", "")).dtype(), type) << descr;
  }
  EXPECT_THAT(numbers_of(load_npy(file("'>h'", "(1,)", "\1\2"))), ElementsAre(258));
  EXPECT_REFUSED(load_npy(file("'<'", "(0,)", "")), "which Taut does not have");
}

TEST_F(Npy, ConvertsWithANoticeWhatFits) {
  EXPECT_THAT(converted(vector_of(i32, {5}), i32), ElementsAre(5));
  EXPECT_EQ(notices_, "");
  EXPECT_THAT(converted(vector_of(i64, {-0x1p31, 7}), i32), ElementsAre(-0x1p31, 7));
  EXPECT_THAT(notices_, HasSubstr("a.npy holds i64, and is converted to i32"));
  EXPECT_THAT(converted(vector_of(f64, {0.1, INFINITY}), f32), ElementsAre(0.1F, INFINITY));
  EXPECT_REFUSED(converted(vector_of(i64, {0, 0x1p31}), i32),
                 "holds 2147483648 at position 1, which does not fit in i32");
  EXPECT_REFUSED(converted(vector_of(i8, {-1}), u64), "does not fit in u64");
  EXPECT_REFUSED(converted(vector_of(i64, {2}), boolean), "does not fit");
  EXPECT_REFUSED(converted(vector_of(f64, {1e300}), f32), "does not fit in f32");
  EXPECT_REFUSED(converted(vector_of(f32, {1}), i64), "holds f32, where i64 is wanted");
}

TEST_F(Npy, RefusesWhatItCannotReadRightly) {
  const std::string whole = contents_of(file("'<i2'", "(2,)", "abcd"));
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_REFUSED(load_npy(write("b.npy", whole.substr(0, length))), "b.npy is");
  }
  EXPECT_REFUSED(load_npy(write("b.npy", whole + whole)), "goes on after its array");
  for (const char* descr : {"'<c8'", "'|O'", "'<U3'", "[('a', '<i4'), ('b', '<f4')]"}) {
    EXPECT_REFUSED(load_npy(file(descr, "(1,)", "12345678")), "which Taut does not have");
  }
  for (const char* shape : {"(-1,)", "(,)", "3", "(99999999999999999999,)"}) {
    EXPECT_REFUSED(load_npy(file("'|u1'", shape, "")), "damaged header");
  }
  EXPECT_REFUSED(load_npy(file("'|u1'", "(4294967296, 4294967296)", "")), "too large");
  EXPECT_REFUSED(load_npy(file("'|u1'", "()", "a", "False", 4)), "unknown version 4");
  EXPECT_REFUSED(load_npy(write("a.npz", "PK\3\4....")), ".npz");
  EXPECT_REFUSED(load_npy(path("none.npy")), here(), "No such file");
  EXPECT_REFUSED(load_npy(path("")), "Is a directory");
}

TEST_F(Npy, LeavesTheOldFileIfItCannotWrite) {
  EXPECT_REFUSED(save_npy(write("a.npy", "old"), Array({1}, bf16)), "NumPy has no bf16");
  EXPECT_EQ(contents_of(path("a.npy")), "old");
  EXPECT_REFUSED(save_npy(path("none/a.npy"), Array({1}, f32)), "No such file");
}

}  // namespace
}  // namespace taut::test
