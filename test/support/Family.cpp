#include "test/support/Family.h"

#include <c10/util/env.h>

#include <algorithm>

namespace aten_ops::test {
namespace {

std::vector<Family>& registry() {
  static std::vector<Family> all;
  return all;
}

}  // namespace

AddFamily::AddFamily(Family family) {
  registry().push_back(std::move(family));
  std::ranges::sort(registry(), {}, &Family::name);
}

const std::vector<Family>& families() {
  return registry();
}

bool is_chosen(const Family& family) {
  return c10::utils::get_env("ATEN_OPS_FAMILY").value_or(family.name) == family.name;
}

Results run_all(const at::Tensor& x) {
  Results results;
  for (const Family& family : families()) {
    if (is_chosen(family)) {
      std::ranges::copy(family.run_kernels(x), std::back_inserter(results));
    }
  }
  return results;
}

testing::AssertionResult same_bits(const Results& a, const Results& b) {
  for (size_t i = 0; i < std::max(a.size(), b.size()); ++i) {
    if (!a.at(i).equal(b.at(i))) {
      return testing::AssertionFailure()
             << "result " << i << " of shape " << a[i].sizes() << " differs by "
             << a[i].sub(b[i]).abs().max().item<double>();
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace aten_ops::test
