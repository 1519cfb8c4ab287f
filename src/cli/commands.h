#pragma once

#include <memory>

#include "cli/command.h"

namespace regraft::cli {

std::unique_ptr<Command> make_convert_command();
std::unique_ptr<Command> make_diff_command();
std::unique_ptr<Command> make_fuse_command();
std::unique_ptr<Command> make_info_command();
std::unique_ptr<Command> make_legalize_command();
std::unique_ptr<Command> make_optimize_command();
std::unique_ptr<Command> make_partition_command();
std::unique_ptr<Command> make_rewrite_command();
std::unique_ptr<Command> make_rules_list_command();
std::unique_ptr<Command> make_rules_test_command();
std::unique_ptr<Command> make_run_command();
std::unique_ptr<Command> make_search_command();

}  // namespace regraft::cli
