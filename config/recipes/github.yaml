kind: repository
title: GitHub
commands: [git, git-lfs, gh]

# sandbox/project/repository.cpp sets ${id}, ${node_id} and ${object_ids} from `ids`.
variables:
  ids:
    command: [gh, api, --hostname, github.com, "repos/${owner}/${name}", --jq, '"\(.id):\(.node_id)"']
    match: '^(\d+:[\w=+/-]+)\s*$'
    optional: true
    problem: >-
      gh cannot see ${owner}/${name}, so `gh pr create`, comments, checks and paging are not granted
      yet. Check the name, install gh, run `gh auth login`, and then:
      postern init --repo ${owner}/${name}
  lfs:
    command: [git, lfs, version]
    match: '^(git-lfs)/'
    optional: true

grants: |
  github.com/${owner}/${name}: fetch, create branches and change only those, and read its API, with `gh auth token`, by ${binaries}
  github.com/${owner}/${name} (id ${id}): open pull requests, and comment
  github.com/${owner}/${name}: its archives and release files, by any program

policy: |
  network_policies:
    # ${owner}/${name}. GitHub ignores the letter case of names, and so does a pattern such as [aA].
    github-${owner}-${name}:
      endpoints:
        - host: github.com
          port: 443
          rules:
            - allow: {method: GET, path: "/${owner.glob}/{${name.glob},${name.glob}.git}/info/refs"}
            - allow: {method: POST, path: "/${owner.glob}/{${name.glob},${name.glob}.git}/git-{upload,receive}-pack"}
            - allow: {method: POST, path: "/${owner.glob}/${name.glob}.git/info/lfs/{objects/batch,locks/verify}"}
          git:
            push: {refs: ["refs/heads/**"], own_branches: true}
        - host: api.github.com
          port: 443
          protocol: rest
          follow_redirects: true
          rules:
            - allow: {method: GET, path: "{/,/user,/rate_limit}"}
            - allow: {method: GET, path: "/repos/${owner.glob}/${name.glob}"}
            - allow: {method: GET, path: "/repos/${owner.glob}/${name.glob}/**"}
            - allow: {method: GET, path: "/repositories/{${id},${id}/**}"}
            - allow: {method: POST, path: "/repos/${owner.glob}/${name.glob}/{pulls,issues/*/comments}"}
        # LFS files, by the signed URLs that the repository gives out.
        - {host: github-cloud.githubusercontent.com, port: 443, access: read-only}
      binaries: ${binaries}

    github-${owner}-${name}-downloads:
      endpoints:
        - host: github.com
          port: 443
          follow_redirects: true
          rules:
            - allow: {method: GET, path: "/${owner.glob}/${name.glob}/{archive,raw,releases/download,releases/latest/download}/**"}
        - host: codeload.github.com
          port: 443
          rules:
            - allow: {method: GET, path: "/${owner.glob}/${name.glob}/**"}
        - host: raw.githubusercontent.com
          port: 443
          rules:
            - allow: {method: GET, path: "/${owner.glob}/${name.glob}/**"}
      binaries: ["/**"]

    # One entry serves all repositories, because each GraphQL endpoint of a path must agree.
    github-graphql:
      endpoints:
        - host: api.github.com
          port: 443
          path: /graphql
          protocol: graphql
          graphql_rules_per_field: true
          rules:
            - allow: {operation_type: query, fields: [__type, __typename, rateLimit]}
            - allow: {operation_type: query, fields: [viewer, user], nested_fields: ["*.{id,login,name}"]}
            - allow: {operation_type: query, fields: [repository], arguments: {owner: "${owner.glob}", name: "${name.glob}"}}
            - allow: {operation_type: query, fields: [search], arguments: {query: {any: ["repo:${owner.glob}/${name.glob} *", "* repo:${owner.glob}/${name.glob}", "* repo:${owner.glob}/${name.glob} *"]}}}
            - allow: {operation_type: query, fields: [node], arguments: {id: "${object_ids}"}}
            - allow: {operation_type: mutation, fields: [createPullRequest], arguments: {input.repositoryId: "${node_id}"}}
            - allow: {operation_type: mutation, fields: [addComment], arguments: {input.subjectId: "${object_ids}"}}
            - allow: {operation_type: mutation, fields: [updatePullRequest, "requestReviews*"], arguments: {input.pullRequestId: "${object_ids}"}}
            - allow: {operation_type: mutation, fields: [replaceActorsForAssignable], arguments: {input.assignableId: "${object_ids}"}}
          deny_rules:
            # The ways from one repository to others.
            - operation_type: "*"
              nested_fields:
                - "*.repository(name)"
                - "*.*.{object,issue,issues,issueOrPullRequest,pullRequests,discussion,discussions,refs,releases}"
                - "*.{parent,templateRepository,repository}.pullRequest"
                - "*[rR]epositories*"
                - "*.{forks,watching,gist*,*[a-z]Comments,contributionsCollection,pinn*Items,itemShowcase}"
            # A search that its `repo:` does not confine.
            - operation_type: query
              fields: [search]
              arguments:
                query:
                  any:
                    - "*[rR][eE][pP][oO]:*[rR][eE][pP][oO]:*"
                    - "*{[oO][rR][gG],[uU][sS][eE][rR],[oO][wW][nN][eE][rR]}:*"
                    - "{OR,NOT,*[!a-zA-Z]OR,*[!a-zA-Z]NOT}[!a-zA-Z]*"
                    - '*["(]*repo:*[")]*'
            # Closing a pull request, or aiming it at another branch.
            - {operation_type: mutation, fields: [updatePullRequest], arguments: {input.state: "*"}}
            - {operation_type: mutation, fields: [updatePullRequest], arguments: {input.baseRefName: "*"}}
      binaries: ${binaries}

  quiet:
    # gh's check for a newer version, and its usage statistics.
    - {host: api.github.com, path: /repos/cli/cli/releases/latest}
    - {host: cafe.github.com}

config: |
  credentials:
    GH_TOKEN:
      from: {command: [gh, auth, token]}
      exclusive: true  # Nobody else's token may be used there.
      endpoints:
        - {host: github.com, path: "/${owner.glob}/${name.glob}/*"}
        - {host: github.com, path: "/${owner.glob}/${name.glob}.git/*"}
        - {host: api.github.com}
        # gh sends its token here too, beside the one in a private download's URL.
        - {host: codeload.github.com, path: "/${owner.glob}/${name.glob}/*", exclusive: false}
        - {host: raw.githubusercontent.com, path: "/${owner.glob}/${name.glob}/*", exclusive: false}

# git asks the helper only after a 401, so public repositories are fetched without the token.
home:
  - path: .config/git/config
    set: |
      [url "https://github.com/"]
        insteadOf = git@github.com:
        insteadOf = ssh://git@github.com/
      [credential "https://github.com"]
        username = x-access-token
        helper = "!f() { echo password=$GH_TOKEN; }; f"
      [filter "lfs"]
        clean = ${lfs} clean -- %f
        smudge = ${lfs} smudge -- %f
        process = ${lfs} filter-process
