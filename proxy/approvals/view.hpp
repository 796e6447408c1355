// A question or a grant as every front end shows it.
#pragma once

#include <string>
#include <vector>

#include "filters/approvals/model.hpp"

namespace postern::approvals {

// All of its texts are printable.
struct Listed {
  std::string id;
  bool is_pending = false;
  Question about;
  std::string summary;
  std::vector<std::string> opens;    // What the grant has opened, or an answer for a time would.
  std::vector<std::string> answers;  // Of "once", "for" and "always": those that it can have.
  std::string rule;                  // What "always" would add,
  std::string why_no_rule;           // or else.
  bool is_once = false;
  Time expires;
  std::string user;
  std::string json;  // All of it, as one object. docs/approvals.md lists the members.
};

Listed view_of(const Question& question, std::string rule, std::string_view why_no_rule);
Listed view_of(const Answer& grant);

// The one that an answer has if the person names none.
Answer::Kind usual_answer_to(const Question& question);

}  // namespace postern::approvals
