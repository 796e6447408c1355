// What `postern init` finds in the project's folder: links that lead out of it, and secrets.
#pragma once

#include <filesystem>

#include "sandbox/project/draft.hpp"

namespace postern {

// Hides the .env files that git does not track. The targets of links are granted only if the folder
// `is_untouched` by any sandbox, which could have made a link to have its target granted.
void survey_project(const std::filesystem::path& folder, bool is_untouched, Draft& draft);
// Sets `approvals.notify`, if the user has a notifier.
void survey_desktop(const std::filesystem::path& project, Draft& draft);

}  // namespace postern
