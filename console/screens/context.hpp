// What the API's routes work on.
#pragma once

#include <memory>
#include <utility>

#include "console/screens/question_board.hpp"
#include "console/screens/run_activity.hpp"
#include "console/sources/inventory.hpp"
#include "console/sources/recent_rows.hpp"
#include "console/sources/snapshots.hpp"

namespace postern::console {

struct Context {
  explicit Context(Inventory::Options options) : inventory(std::move(options)) {}

  Inventory inventory;
  Snapshots snapshots;
  QuestionBoard board{inventory};
  RunActivity activity;
  std::shared_ptr<RecentRows> rows = std::make_shared<RecentRows>();
};

}  // namespace postern::console
