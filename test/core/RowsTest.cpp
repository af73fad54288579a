#include <ATen/ops/empty.h>

#include "native/core/Rows.h"
#include "test/support/Inputs.h"
#include "test/support/OpTest.h"

namespace aten_ops::test {
namespace {

using native::Rows;

std::vector<Rows> rows_of(const at::Tensor& input, int64_t dim) {
  const at::Tensor output = at::empty(input.sizes());
  std::vector<Rows> pieces;
  native::for_each_rows({native::per_element(output), native::per_element(input)}, dim,
                        [&](const Rows& rows) { pieces.push_back(rows); });
  return pieces;
}

TEST(Rows, EachRowIsFoundOnceInEachLayout) {
  for (const at::Tensor& x : layouts_of(at::empty({3, 4, 5}))) {
    std::multiset<const void*> expected;
    for (int64_t i = 0; i < 15; ++i) {
      expected.insert(x[i / 5][0][i % 5].const_data_ptr());
    }
    const Rows rows = rows_of(x, 1).at(0);
    std::multiset<const void*> found;
    for (int64_t i = 0; i < rows.count(); ++i) {
      found.insert(rows.locate(i)[1]);
    }
    EXPECT_EQ(found, expected) << describe(x);
    EXPECT_EQ(rows.length, 4);
    EXPECT_EQ(rows.steps[1], x.stride(1));
  }
}

TEST(Rows, FarRowsComeInPiecesWith31BitOffsets) {
  int64_t count = 0;
  for (const Rows& piece : rows_of(spread_far(at::empty({9, 2}, at::kByte), 0), 1)) {
    EXPECT_LT(piece.locate(piece.count() - 1)[1] - piece.data[1], int64_t{1} << 31);
    count += piece.count();
  }
  EXPECT_EQ(count, 9);
}

}  // namespace
}  // namespace aten_ops::test
