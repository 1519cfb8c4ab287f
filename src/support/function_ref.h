#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace regraft {

template <typename Signature>
class FunctionRef;

/// A callable that is borrowed, so passing it never allocates. It must not outlive the callable.
template <typename Result, typename... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <typename Callable>
  requires(!std::same_as<Callable, FunctionRef> && std::invocable<const Callable&, Args...>)
      FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* target, Args... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(std::forward<Args>(arguments)...);
        }) {}

  Result operator()(Args... arguments) const { return call_(callable_, std::forward<Args>(arguments)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace regraft
