#pragma once

#define ATEN_OPS_API __attribute__((visibility("default")))
