# Forges, chat and storage, where anybody can have an account.
shared:
  - gitlab.com
  - bitbucket.org
  - api.bitbucket.org
  - slack.com
  - hooks.slack.com
  - discord.com
  - api.telegram.org
  - s3.amazonaws.com
  - storage.googleapis.com
