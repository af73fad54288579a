#include "test/property/Plans.h"

#include <algorithm>
#include <iomanip>

#include "dispatch/LossesStubs.h"

namespace aten_ops::test::property {
namespace {

using namespace native::cuda;

// What is absent is left to the library. So is a strategy that cannot run a problem.
struct Drawn {
  const Case* of = nullptr;
  std::optional<RowStrategy> rows;
  std::optional<int> multiprocessors;
  bool is_before_hopper = false;
};

thread_local Drawn drawn;

RowPlan follow_drawn_plan(const RowProblem& problem, const DeviceLimits& real) {
  const DeviceLimits limits = drawn_limits(real);
  const auto plan = drawn.rows ? plan_rows_as(*drawn.rows, problem, limits) : std::nullopt;
  return plan ? *plan : plan_rows(problem, limits);
}

void add_phrases(Names& names, c10::ArrayRef<Names> lists, const std::string& start) {
  if (lists.empty()) {
    names.push_back(start);
    return;
  }
  for (const std::string& word : lists[0]) {
    add_phrases(names, lists.slice(1), start.empty() ? word : c10::str(start, ' ', word));
  }
}

// Of the kernels that belong to no family.
Names shared_plans(at::DeviceType device) {
  Names names = row_plans(device, {"row_sum"});
  if (device == at::kCUDA) {
    names.emplace_back("gemm cuBLAS");
  }
  return names;
}

// The kernel, and the words of its plan that are not parameters.
std::string name_in(const std::string& line) {
  std::string name = line.substr(0, line.find(": "));
  std::istringstream words(line.substr(line.find(" -> ") + 4));
  for (std::string word; words >> word;) {
    name += word.find('=') == std::string::npos ? " " + word : "";
  }
  return name;
}

}  // namespace

Names phrases(std::initializer_list<std::initializer_list<Names>> patterns) {
  Names names;
  for (const auto& lists : patterns) {
    add_phrases(names, lists, "");
  }
  return names;
}

Names row_plans(at::DeviceType device, const Names& kernels) {
  if (device == at::kCPU) {
    return phrases({{kernels, {"Along", "Across"}, {"whole", "split"}}});
  }
  return phrases({{kernels,
                   {"Registers", "Packed", "SubWarp", "Block", "Cluster", "Split", "Columns",
                    "SplitColumns"}}});
}

Names bulky_row_plans(at::DeviceType device, const Names& kernels) {
  Names names = row_plans(device, kernels);
  std::erase_if(names, [](const std::string& name) {
    return name.ends_with("Registers") || name.ends_with("Packed");
  });
  return names;
}

bool has_warpgroups() {
  return at::native::aten_ops_can_fuse_stub(at::kCUDA, c10::Device(at::kCUDA, 0));
}

DeviceLimits drawn_limits(DeviceLimits real) {
  real.multiprocessors = drawn.multiprocessors.value_or(real.multiprocessors);
  if (drawn.is_before_hopper) {
    real.cluster_blocks = 1;
    real.shared_bytes_per_block = std::min(real.shared_bytes_per_block, 98 * 1024);
  }
  return real;
}

Plans::Plans(at::DeviceType device)
    : listed_(shared_plans(device)),
      required_(std::ranges::all_of(families(), is_chosen) ? listed_ : Names{}),
      listener_([this](const std::string& line) { count(line); }),
      rows_([this](const RowProblem& problem, const DeviceLimits& limits) {
        if (limits.cluster_blocks == 1) {
          const std::lock_guard lock(mutex_);
          std::erase_if(required_,
                        [](const std::string& name) { return name.ends_with("Cluster"); });
        }
        return follow_drawn_plan(problem, limits);
      }) {
  for (const Family& family : families()) {
    const Names names = family.plans(device);
    std::ranges::copy(names, std::back_inserter(listed_));
    if (is_chosen(family)) {
      std::ranges::copy(names, std::back_inserter(required_));
    }
    if (family.force_plans != nullptr) {
      planners_of_families_.push_back(family.force_plans());
    }
  }
}

void Plans::draw(Case& c) {
  drawn = {};
  drawn.of = &c;
  if (!c.one_in(4)) {
    drawn.rows = kRowStrategies[c.between(0, kRowStrategies.size() - 1)];
    drawn.multiprocessors = c.one_of({1, 1, 16, 1 << 14});
    drawn.is_before_hopper = c.one_in(5);
  }
  for (const Family& family : families()) {
    if (family.draw_plan != nullptr) {
      family.draw_plan(c);
    }
  }
}

void Plans::count(const std::string& line) {
  const std::string name = name_in(line);
  const std::lock_guard lock(mutex_);
  ++counts_[name];
  std::set<int64_t>& cases = first_cases_[{name, drawn.of->dtype()}];
  cases.insert(drawn.of->number());
  if (cases.size() > 2) {
    cases.erase(*cases.rbegin());
  }
}

Names Plans::missing() const {
  const std::lock_guard lock(mutex_);
  Names names = required_;
  std::erase_if(names, [&](const std::string& name) { return counts_.contains(name); });
  return names;
}

Names Plans::unlisted() const {
  const std::lock_guard lock(mutex_);
  Names names;
  for (const auto& [name, count] : counts_) {
    if (std::ranges::find(listed_, name) == listed_.end()) {
      names.push_back(name);
    }
  }
  return names;
}

std::set<int64_t> Plans::cover() const {
  const std::lock_guard lock(mutex_);
  std::set<int64_t> all;
  for (const auto& [plan, cases] : first_cases_) {
    all.insert(cases.begin(), cases.end());
  }
  return all;
}

std::string Plans::report() const {
  const std::lock_guard lock(mutex_);
  std::ostringstream out;
  for (const auto& [name, count] : counts_) {
    out << std::setw(9) << count << "  " << name << '\n';
  }
  out << "Reached " << counts_.size() << " of " << listed_.size() << " plans";
  return out.str();
}

}  // namespace aten_ops::test::property
