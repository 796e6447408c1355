// What is saved of one workload's taints. Copies of it, in memory, in a file and in the store, can
// be merged in any order, and only a later `--clear` takes a taint out of one.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json/write.hpp"
#include "filters/taints/state.hpp"

namespace postern {

// The latest that has happened to one taint.
struct TaintMark {
  std::uint64_t epoch = 0;  // It rises with each change, so it is odd while the taint is held.
  Taint taint;              // Once it is cleared, only its name and the time of that.
  std::string cleared_by;

  bool is_held() const { return epoch % 2 == 1; }
  bool operator==(const TaintMark&) const = default;
};

struct TaintChange {
  TaintMark mark;  // But for its epoch.
  bool adds;

  // These note the time.
  static TaintChange adding(Taint taint);
  static TaintChange clearing(std::string name, std::string user);
};

struct TaintLedger {
  std::map<std::string, TaintMark, std::less<>> marks;

  std::vector<Taint> held() const;
  bool holds(std::string_view name) const;
  // It does nothing if the taint is in that state already.
  void apply(const TaintChange& change);
  // False if `other` had nothing new.
  bool merge(const TaintLedger& other);

  bool operator==(const TaintLedger&) const = default;
};

// Without its epoch.
boost::json::object to_json(const TaintMark& mark);
// Nothing if it is not what to_json() writes.
std::optional<TaintMark> read_mark(json::Value written, std::int64_t epoch);

// As `postern taints --json` prints it.
boost::json::object to_json(const Taint& taint, std::string_view account);

}  // namespace postern
