// Turns divisions into multiplications where that changes no bit. Usage: exact_division IN OUT
#include <regraft/regraft.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace {

constexpr const char* kRules = R"(
rule exact_division:
  Div(x: f32, c @ const) where are_powers_of_two(c) => Mul(x, Reciprocal(c))
)";

bool are_powers_of_two(std::span<const regraft::Value* const> values) {
  const std::optional<std::vector<double>> numbers = values[0]->elements();
  return numbers && std::ranges::all_of(*numbers, [](double number) {
           int exponent = 0;
           return std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 100;
         });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: exact_division IN OUT\n";
    return 2;
  }
  try {
    regraft::Model model(argv[1]);
    regraft::Report report =
        model.rewrite({.rules = kRules, .conditions = {{"are_powers_of_two", are_powers_of_two}}, .check = true});
    model.save(argv[2]);
    std::cout << report.applied["exact_division"] << " divisions became multiplications\n";
  } catch (const regraft::Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
