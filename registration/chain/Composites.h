#pragma once

#include "aten_ops/chain.h"

// Each calls a private operator that starts with a chain's five arguments.
namespace aten_ops::composite {

decltype(aten_ops::chain_posterior) chain_posterior;
decltype(aten_ops::chain_filter) chain_filter;
decltype(aten_ops::chain_sample) chain_sample;
decltype(banded::chain_log_partition) banded_log_partition;
decltype(banded::chain_marginals) banded_marginals;
decltype(banded::chain_viterbi) banded_viterbi;

}  // namespace aten_ops::composite
