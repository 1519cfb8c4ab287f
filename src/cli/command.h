#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/json.h"

namespace regraft::cli {

/// The exit status. A command reports bad input by throwing an `Error`.
enum class Status : uint8_t { kDone = 0, kNo = 1, kBadInput = 2 };

/// What a command has to say. Either `json` or `text` reaches standard output, as `--json` decides.
struct Report {
  bool wants_json = false;
  Json json = Json::object();
  std::string text;

  /// Adds a line to `text`.
  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... arguments) {
    text += fmt::vformat(format, fmt::make_format_args(arguments...)) + '\n';
  }
};

/// Where a command declares its help and its arguments, which are parsed into the targets that it names.
/// `names` is as in "-o,--output", and `placeholder` stands for the value in the help.
class Arguments {
 public:
  struct Option {
    const char* names;
    const char* placeholder;
    const char* help;
    bool required = false;
  };

  /// Prose at the end of the help.
  virtual void details(std::string_view text) = 0;

  /// A command line for the help, without the program's name.
  virtual void example(std::string_view command_line) = 0;

  virtual void positional(const char* name, const char* help, std::string& target) = 0;
  virtual void optional_positional(const char* name, const char* help, std::string& target) = 0;
  virtual void flag(const char* names, const char* help, bool& target) = 0;
  virtual void option(const Option& option, std::string& target) = 0;
  virtual void option(const Option& option, double& target) = 0;
  virtual void option(const Option& option, std::optional<int64_t>& target) = 0;

  /// May be repeated, with one value each time.
  virtual void option(const Option& option, std::vector<std::string>& target) = 0;

  /// A number of bytes, as in "4096", "64kB" or "16MiB".
  virtual void size_option(const Option& option, uint64_t& target) = 0;

 protected:
  ~Arguments() = default;
};

class Command {
 public:
  Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  virtual ~Command() = default;

  virtual void declare(Arguments& arguments) = 0;
  virtual Status run(Report& report) = 0;
};

struct CommandEntry {
  /// One word, or two for a command in a group: "rules list" follows an entry "rules" that has no `make`.
  std::string_view name;
  std::string_view summary;
  std::unique_ptr<Command> (*make)() = nullptr;
};

/// The command that the arguments ask for, ready to run. Null if they ask for help or the version,
/// which is then in the report's text. Throws an `Error` for bad usage.
std::unique_ptr<Command> parse_command_line(std::span<const CommandEntry> commands, std::vector<std::string> words,
                                            Report& report);

}  // namespace regraft::cli
