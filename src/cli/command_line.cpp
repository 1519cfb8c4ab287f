// The one file that includes CLI11, which is slow to compile.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "cli/command.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

constexpr size_t kHelpColumn = 30;

class Parser final : public Arguments {
 public:
  explicit Parser(const CommandEntry& entry) : app_(std::string(entry.summary), fmt::format("regraft {}", entry.name)) {
    app_.allow_extras();
    app_.set_help_flag("-h,--help", "Show this help");
    app_.get_formatter()->column_width(kHelpColumn);
    app_.get_formatter()->label("Positionals", "Arguments");
  }

  void details(std::string_view text) override { details_ += fmt::format("{}\n\n", text); }
  void example(std::string_view command_line) override { examples_ += fmt::format("\n  regraft {}", command_line); }

  void positional(const char* name, const char* help, std::string& target) override {
    option({name, " ", help, true}, target);
  }

  void optional_positional(const char* name, const char* help, std::string& target) override {
    option({name, " ", help}, target);
  }

  void flag(const char* names, const char* help, bool& target) override {
    app_.add_flag_callback(
        names, [&target] { target = true; }, help);
  }

  void option(const Option& option, std::string& target) override {
    add(option, [&target](const CLI::results_t& values) {
      target = values[0];
      return !target.empty();
    });
  }

  void option(const Option& option, double& target) override { add_number(option, target); }
  void option(const Option& option, std::optional<int64_t>& target) override { add_number(option, target); }

  void option(const Option& option, std::vector<std::string>& target) override {
    add(option, [&target](const CLI::results_t& values) {
      target = values;
      return true;
    })->take_all();
  }

  void size_option(const Option& option, uint64_t& target) override {
    add_number(option, target)->transform(CLI::AsSizeValue(true));
  }

  /// False if the words ask for help.
  bool parse(std::vector<std::string> words) {
    std::ranges::reverse(words);
    try {
      app_.parse(words);
    } catch (const CLI::CallForHelp&) {
      return false;
    } catch (const CLI::ParseError& error) {
      refuse_extras();
      refuse(printable(error.what()));
    }
    refuse_extras();
    return true;
  }

  std::string help() {
    app_.footer(details_ + (examples_.empty() ? "" : "Examples:" + examples_));
    return app_.help();
  }

 private:
  CLI::Option* add(const Option& option, CLI::callback_t store) {
    return app_.add_option(option.names, std::move(store), option.help)
        ->option_text(option.placeholder)
        ->required(option.required);
  }

  template <typename T>
  CLI::Option* add_number(const Option& option, T& target) {
    return add(option,
               [&target](const CLI::results_t& values) { return CLI::detail::lexical_cast(values[0], target); });
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    fail("{}\nhelp: see '{} --help'", problem, app_.get_name());
  }

  void refuse_extras() const {
    for (const std::string& word : app_.remaining()) {
      if (word == "--") continue;
      if (!word.starts_with('-')) {
        const CLI::Option* output = app_.get_option_no_throw("--output");
        const bool lacks_output = output != nullptr && output->count() == 0;
        refuse(
            fmt::format("unexpected argument '{}'{}", printable(word), lacks_output ? "; the output follows -o" : ""));
      }
      std::vector<std::string> known;
      for (const CLI::Option* option : app_.get_options()) known.push_back(option->get_name());
      const std::vector<std::string_view> candidates(known.begin(), known.end());
      const std::string name = word.substr(0, word.find('='));
      const std::string guess = did_you_mean(name, candidates);
      refuse(fmt::format("unknown option '{}'{}{}", printable(name), guess.empty() ? "" : "; ", guess));
    }
  }

  CLI::App app_;
  std::string details_;
  std::string examples_;
};

std::string overview(std::span<const CommandEntry> commands, std::string_view group) {
  std::string text = fmt::format(
      "Finds subgraphs in machine-learning models and rewrites them.\nUsage: regraft {}COMMAND "
      "[OPTIONS]\n\nCommands:\n",
      group);
  for (const CommandEntry& entry : commands) {
    if (entry.make != nullptr && entry.name.starts_with(group)) {
      text += fmt::format("  {:12}  {}\n", entry.name, entry.summary);
    }
  }
  return text +
         "\n'regraft COMMAND --help' describes a command, and 'regraft --version' shows the version.\n"
         "Exit status: 0 done, 1 the answer is no, 2 bad input or usage.\n";
}

const CommandEntry& find_command(std::span<const CommandEntry> commands, const std::string& name) {
  std::vector<std::string_view> names;
  for (const CommandEntry& entry : commands) {
    if (entry.name == name) return entry;
    names.push_back(entry.name);
  }
  const std::string guess = did_you_mean(name, names);
  fail("unknown command '{}'\nhelp: {}", printable(name), guess.empty() ? "see 'regraft --help'" : guess);
}

}  // namespace

std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> commands, std::vector<std::string> words,
                                            Report& report) {
  if (!words.empty() && words[0] == "--version") {
    report.line("regraft {}", REGRAFT_VERSION);
    return nullptr;
  }
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::string group;
  const CommandEntry* entry = nullptr;
  while (entry == nullptr || entry->make == nullptr) {
    if (words.empty()) fail("a command is missing\n\n{}", overview(commands, group));
    if (words[0] == "--help" || words[0] == "-h") {
      report.text = overview(commands, group);
      return nullptr;
    }
    entry = &find_command(commands, group + words[0]);
    group = fmt::format("{} ", entry->name);
    words.erase(words.begin());
  }
  std::unique_ptr<Command> command = entry->make();
  Parser parser(*entry);
  command->declare(parser);
  parser.flag("--json", "Print one JSON object and nothing else", report.wants_json);
  if (parser.parse(std::move(words))) return command;
  report.wants_json = false;
  report.text = parser.help();
  return nullptr;
}

}  // namespace regraft::cli
