#pragma once

// Programs written for 0.1.0 include this name.
#include "aten_ops/exp.h"
