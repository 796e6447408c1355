# Anybody can have an account here, and read what is sent to it.
shared: [github.com, api.github.com, gist.github.com, uploads.github.com]
# These take no account's requests but downloads, and only their operator sees those.
downloads:
  - codeload.github.com
  - github-cloud.githubusercontent.com
  - objects.githubusercontent.com
  - raw.githubusercontent.com
  - release-assets.githubusercontent.com
