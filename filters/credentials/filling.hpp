// Puts secrets into a body or a message: at once if it is short, and else off the worker.
#pragma once

#include "filters/computation.hpp"
#include "filters/credentials/substitution.hpp"
#include "filters/http/decoder.hpp"

namespace postern {

// While one of these gives nothing, the hook answers `wait()`, and then asks the same again.
class Filling {
 public:
  struct Form {
    Coding coding = Coding::identity;
    NeedBody limit{};  // For what it inflates to.
    std::size_t weight = 0;
  };

  // The credentials of a text that has been authorized.
  std::optional<Result<Substitution>> find_uses(const Call& call, std::string_view text,
                                                Escaping place);
  // `uses` have been fetched. The result has no coding.
  std::optional<Result<std::string>> fill(const Call& call, const Substitution& uses,
                                          std::string_view bytes, Escaping place, const Form& form);
  bool is_under_way() const { return text_.has_value(); }
  Wait wait() const { return text_ ? text_->wait() : names_.value().wait(); }

 private:
  std::optional<Computation<std::vector<std::string>>> names_;
  std::optional<Computation<Result<std::string>>> text_;
};

}  // namespace postern
