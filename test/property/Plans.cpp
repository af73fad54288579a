#include "test/property/Plans.h"

#include <algorithm>
#include <iomanip>

namespace aten_ops::test::property {
namespace {

using namespace native::chain;
using namespace native::cuda;
using Names = std::vector<std::string>;

// What is absent is left to the library. So is what cannot run a problem.
struct Wishes {
  const Case* of = nullptr;
  std::optional<RowStrategy> rows;
  std::optional<ProductStrategy> products;
  std::optional<int> multiprocessors;
  bool is_before_hopper = false;
  std::optional<ChainPlan> chains;
};

thread_local Wishes wishes;

DeviceLimits pretend(DeviceLimits limits) {
  limits.multiprocessors = wishes.multiprocessors.value_or(limits.multiprocessors);
  if (wishes.is_before_hopper) {
    limits.cluster_blocks = 1;
    limits.shared_bytes_per_block = std::min(limits.shared_bytes_per_block, 98 * 1024);
  }
  return limits;
}

RowPlan wished_rows(const RowProblem& problem, const DeviceLimits& real) {
  const DeviceLimits limits = pretend(real);
  const auto plan = wishes.rows ? plan_rows_as(*wishes.rows, problem, limits) : std::nullopt;
  return plan ? *plan : plan_rows(problem, limits);
}

ProductPlan wished_products(const ProductProblem& problem, const DeviceLimits& real) {
  const DeviceLimits limits = pretend(real);
  return wishes.products && can_run(*wishes.products, problem, limits)
             ? ProductPlan{*wishes.products, limits}
             : plan_products(problem, limits);
}

ChainPlan wished_chains(const ChainProblem& problem) {
  const Chains& chains = problem.chains;
  // Chunks take `states` times the work.
  const int64_t most_states = problem.is_cuda ? kMaxResidentStates : 40;
  if (!wishes.chains ||
      (wishes.chains->strategy == Strategy::Chunked && chains.states > most_states) ||
      (wishes.chains->strategy == Strategy::Resident && chains.states > kMaxResidentStates)) {
    return plan_chains(problem);
  }
  ChainPlan plan = *wishes.chains;
  plan.chunk =
      plan.strategy == Strategy::Chunked ? std::min(plan.chunk, chains.steps) : chains.steps;
  plan.trace_chunk = std::min(plan.trace_chunk, chains.steps);
  return plan;
}

// Each way to take one word from each list.
void add(Names& names, const std::vector<Names>& lists, const std::string& start = "") {
  if (lists.empty()) {
    names.push_back(start);
    return;
  }
  for (const std::string& word : lists[0]) {
    add(names, {lists.begin() + 1, lists.end()}, start.empty() ? word : c10::str(start, ' ', word));
  }
}

Names plans_of(at::DeviceType device) {
  const Names rows{
      "softmax",   "softmax_backward",   "log_softmax",       "log_softmax_backward",
      "logsumexp", "logsumexp_backward", "multi_margin_loss", "multi_margin_loss_backward",
      "row_sum"};
  const Names chains{"aten_ops::chain_log_partition", "aten_ops::chain_marginals",
                     "aten_ops::chain_viterbi", "chain_counts", "chain_moves"};
  const Names certified{"log_matmul", "log_matmul_backward"};
  const Names splits{"whole", "split"};
  Names names;
  add(names, {chains, {"Resident", "Chunked", "Stepped"}, {"direct", "product"}});
  if (device == at::kCPU) {
    add(names, {rows, {"Along", "Across"}, splits});
    add(names, {certified, {"Certified", "Direct"}});
    add(names, {{"log_matmul", "max_matmul"}, {"Along"}, splits});
    add(names, {{"direct"}, {"Columns", "Rows", "Batch"}});
    add(names, {{"combination", "combination_backward"}, {"Slices", "InnerProducts"}});
    add(names, {{"matrix_exp"}, {"Lanes", "Large"}});
    return names;
  }
  add(names, {rows, {"Packed", "SubWarp", "Block", "Cluster", "Split", "Columns", "SplitColumns"}});
  add(names, {certified, {"Shallow", "Small", "Direct", "Tensor"}});
  add(names, {{"max_matmul", "max_matmul_backward"}, {"Shallow", "Small", "Direct"}});
  add(names, {{"direct Tiled", "gemm Small", "scatter"}, splits});
  add(names, {{"direct Thin"}, {"1x1", "1x4", "4x1", "4x4"}, {"lengthwise", "crosswise"}, splits});
  add(names, {{"gemm"}, {"Large whole", "cuBLAS"}});
  add(names, {{"combination"}, {"Slices", "Gemm"}});
  add(names, {{"combination_backward"}, {"InnerProducts", "Gemm"}});
  add(names, {{"linear_combination"}, {"Packed", "Packed few", "Shifted", "Strided"}});
  add(names, {{"inner_products"}, {"Packed large", "Packed small", "Strided small"}});
  add(names, {{"matrix_exp"}, {"Thread", "Team", "Large"}});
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

Plans::Plans(at::DeviceType device)
    : listed_(plans_of(device)),
      listener_([this](const std::string& line) { count(line); }),
      rows_([this](const RowProblem& problem, const DeviceLimits& limits) {
        if (limits.cluster_blocks == 1) {
          const std::lock_guard lock(mutex_);
          std::erase_if(listed_, [](const std::string& name) { return name.ends_with("Cluster"); });
        }
        return wished_rows(problem, limits);
      }),
      products_(wished_products),
      chains_(wished_chains) {}

void Plans::draw(Case& c) {
  wishes = {};
  wishes.of = &c;
  if (c.one_in(4)) {
    return;
  }
  wishes.rows = kRowStrategies[c.between(0, kRowStrategies.size() - 1)];
  wishes.products = kProductStrategies[c.between(0, kProductStrategies.size() - 1)];
  wishes.multiprocessors = c.one_of({1, 1, 16, 1 << 14});
  wishes.is_before_hopper = c.one_in(5);
  wishes.chains = {c.one_of({Strategy::Resident, Strategy::Chunked, Strategy::Stepped}), c.size(50),
                   c.size(50), c.one_in(2), c.size(500)};
}

void Plans::count(const std::string& line) {
  const std::string name = name_in(line);
  const std::lock_guard lock(mutex_);
  ++counts_[name];
  std::set<int64_t>& cases = first_cases_[{name, wishes.of->dtype()}];
  cases.insert(wishes.of->number());
  if (cases.size() > 2) {
    cases.erase(*cases.rbegin());
  }
}

Names Plans::missing() const {
  const std::lock_guard lock(mutex_);
  Names names = listed_;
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
