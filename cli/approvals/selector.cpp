#include "cli/approvals/selector.hpp"

#include "cli/project_scope.hpp"
#include "cli/sandbox_name.hpp"
#include "config/approvals.hpp"

namespace postern {

std::vector<Option> with_selector_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {workload_option(), config_option(), state_dir_option(), name_option()});
  return options;
}

approvals::Selector selector_of(const Arguments& arguments) {
  approvals::Selector selector{.workload = arguments.one("--workload").value_or("")};
  if (const auto scope = project_scope(arguments, Wanted::any_run)) {
    Diagnostics ignored;
    const Settings settings = load_settings(with_project_files(arguments.flags), ignored);
    selector.state_dir = scope->state_dir;
    selector.project = scope->project.folder;
    selector.is_on = approval_settings(settings).is_on;
    for (const auto& file : settings.policy) selector.policy_files.push_back(absolute(file));
    return selector;
  }
  selector.state_dir = state_dir_of(arguments);
  if (arguments.has("--name")) selector.control_dir = control_dir_of(arguments);
  return selector;
}

}  // namespace postern
