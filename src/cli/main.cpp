#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include "cli/commands.h"
#include "cli/subject.h"
#include "pipelines/dialects.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

constexpr CommandEntry kCommands[] = {
    {"optimize", "Make a model's graph smaller, with the same results", make_optimize_command},
    {"rewrite", "Apply the given rules, and nothing else", make_rewrite_command},
    {"search", "List where a pattern matches, or say why it does not", make_search_command},
    {"partition", "Group what a target can run into regions", make_partition_command},
    {"legalize", "Lower what a target can run to its primitives", make_legalize_command},
    {"convert", "Copy a model, or write it in another format", make_convert_command},
    {"fuse", "Fuse each MatMul with the element-wise operators after it", make_fuse_command},
    {"run", "Evaluate a model on arrays from an .npz file", make_run_command},
    {"diff", "Show what changed between two models, and whether they compute the same", make_diff_command},
    {"info", "Summarize a model", make_info_command},
    {"rules", "Work with rules"},
    {"rules list", "List the shipped rules", make_rules_list_command},
    {"rules test", "Search for counterexamples to rules", make_rules_test_command},
};

/// A reader that has gone away, as `head` does, is no failure.
void print(std::string_view text) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) fail("cannot write to standard output: {}", std::strerror(errno));
}

Status run(std::vector<std::string> words) {
  Report report;
  Status status = Status::kDone;
  if (const std::unique_ptr<Command> command = parse_command_line(kCommands, std::move(words), report)) {
    register_builtin_dialects();
    status = command->run(report);
  }
  print(report.wants_json ? report.json.dump() + '\n' : report.text);
  return status;
}

}  // namespace
}  // namespace regraft::cli

int main(int argc, char** argv) {
  // These signals would end the program before it could remove a half-written file.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return static_cast<int>(regraft::cli::run({argv + 1, argv + argc}));
  } catch (const regraft::Error& error) {
    std::fprintf(stderr, "regraft: %s\n", error.what());
  } catch (const std::bad_alloc&) {
    std::fprintf(stderr, "regraft: %sout of memory\n", regraft::cli::subject.c_str());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "regraft: %sinternal error: %s\n", regraft::cli::subject.c_str(),
                 regraft::printable(error.what()).c_str());
  }
  return static_cast<int>(regraft::cli::Status::kBadInput);
}
