# With a stranger's key or login, a file or a stored call lands in the stranger's account.
shared:
  - api.anthropic.com
  - platform.claude.com
  - api.openai.com
  - auth.openai.com
  - chatgpt.com
  - generativelanguage.googleapis.com
  - openrouter.ai
