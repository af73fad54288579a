#pragma once

#include "aten_ops/build_info.h"
#include "aten_ops/chain.h"
#include "aten_ops/linear_combination.h"
#include "aten_ops/log_matmul.h"
#include "aten_ops/matrix_exp.h"
#include "aten_ops/max_matmul.h"
#include "aten_ops/multi_margin_loss.h"
#include "aten_ops/overrides.h"
#include "aten_ops/softmax.h"
