#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace aten_ops {

// The dispatcher's entry for a schema, as a typed handle. The lookup takes a lock: keep the result.
template <typename Signature>
c10::TypedOperatorHandle<Signature> find_operator(const char* qualified_name,
                                                  const char* overload = "") {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(qualified_name, overload)
      .typed<Signature>();
}

}  // namespace aten_ops
