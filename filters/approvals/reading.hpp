// Reads a denied flow's content once, and off the worker unless that costs next to nothing.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>

#include "filters/approvals/operations.hpp"

namespace postern::approvals {

class Reading {
 public:
  explicit Reading(const ReviewedFlow& flow);
  Reading(const Reading&) = delete;
  Reading& operator=(const Reading&) = delete;
  ~Reading();

  // False once the flow has been authorized again, or the rest of its body has come.
  bool is_of(const ReviewedFlow& flow) const;
  // Null while the review must answer wait().
  const Operations* result(const ReviewedFlow& flow);
  Wait wait(const ReviewedFlow& flow) const;

 private:
  struct Job;

  std::shared_ptr<const StreamInfo> authorization_;  // Each has its own `Denial::before`.
  bool was_whole_;
  std::optional<Operations> result_;
  std::shared_ptr<Job> job_;
  Future<Done> done_;
  std::optional<std::stop_callback<std::function<void()>>> on_abandoned_;
};

}  // namespace postern::approvals
