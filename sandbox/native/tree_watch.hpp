// Finds what is in some folders, and then what appears or changes there.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <unordered_map>
#include <vector>

#include "sandbox/native/system.hpp"

namespace postern::confine {

// Where inotify is missing, or has too few watches, it walks the folders again and again.
class TreeWatch {
 public:
  enum class Type : std::uint8_t { file, folder, link };
  struct Entry {
    const std::string& folder;
    std::string_view name;
    Type type;

    fs::path path() const { return fs::path(folder) / name; }
  };
  // Says whether to look into a folder. The same entry may come many times.
  using Visitor = std::function<bool(const Entry&)>;
  // Gets each event of inotify's as it is read. An empty folder means that some were lost.
  using Observer = std::function<void(const std::string& folder, std::string_view name, unsigned)>;

  TreeWatch(std::vector<fs::path> roots, Visitor visit, Observer observe);

  // Negative without inotify.
  int descriptor() const { return inotify_.get(); }
  bool has_pending() const { return !pending_.empty(); }
  void walk_all();
  // Also has the observer told of what is opened, written and moved away in this folder.
  void watch_closely(const fs::path& folder);
  void read_events();
  // Visits what events have named, and walks again if that is due.
  void catch_up();
  // The same, and nothing is left unvisited.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void watch(const std::string& folder, unsigned events);
  void walk(const std::string& top);

  std::vector<fs::path> roots_;
  Visitor visit_;
  Observer observe_;
  Descriptor inotify_;
  std::size_t max_watches_;
  std::unordered_map<int, std::string> folders_;
  struct Event {
    std::string folder;
    std::string name;
    bool is_new;
  };
  std::deque<Event> pending_;
  bool misses_events_ = false;
  Clock::time_point next_walk_;
};

}  // namespace postern::confine
