// A workload's questions and grants, as filters see them. Any thread may use it, and nothing here
// blocks but `spend`.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/approvals.hpp"
#include "filters/approvals/model.hpp"
#include "filters/future.hpp"

namespace postern {

class Approvals {
 public:
  static constexpr std::size_t max_questions = 256;
  static constexpr std::size_t max_questions_per_host = 64;
  static constexpr std::size_t max_waiting = 64;

  using SharedAnswer = std::shared_ptr<const approvals::Answer>;

  struct Asked {
    std::string id;       // Empty if there is no room for another question.
    SharedAnswer denial;  // A person has just said no to the like.
  };

  // It rises with each answer. Read it before what a wait is to be about.
  virtual std::uint64_t version() const = 0;
  virtual bool has_grants_at(std::string_view host) const = 0;
  // All that are in force and might be for this path, spent ones too.
  virtual std::vector<SharedAnswer> grants_at(std::string_view host,
                                              std::string_view path) const = 0;
  // At most one caller, in any process, gets a grant that is for once. It then has `spent_by`.
  virtual void spend(const std::string& id, std::uint64_t call) = 0;

  // Opens the question, or merges it with a like one. Nothing if the version is no longer that one.
  virtual std::optional<Asked> ask(const approvals::Question& question, bool is_repeated,
                                   std::uint64_t version, const ApprovalSettings& settings) = 0;
  virtual bool is_watched() const = 0;
  // Done at the next answer. A `held` one is also done when nobody watches any more. Null if too
  // many are waiting.
  virtual Future<Done> wait(const std::string& id, std::optional<approvals::Time> held_until,
                            std::uint64_t version) = 0;

  virtual std::optional<approvals::Question> question(const std::string& id) const = 0;
  virtual SharedAnswer answer(const std::string& id) const = 0;

  // The last denials of each source, a line for each, and the newest first.
  virtual void note_denial(const IpAddress& source, std::string line) = 0;
  virtual std::vector<std::string> denials_of(const IpAddress& source) const = 0;

 protected:
  ~Approvals() = default;
};

}  // namespace postern
