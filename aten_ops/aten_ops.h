#pragma once

#include "aten_ops/alignment.h"
#include "aten_ops/build_info.h"
#include "aten_ops/chain.h"
#include "aten_ops/combination.h"
#include "aten_ops/exp.h"
#include "aten_ops/losses.h"
#include "aten_ops/overrides.h"
#include "aten_ops/products.h"
#include "aten_ops/sampling.h"
#include "aten_ops/softmax.h"
