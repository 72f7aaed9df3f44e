# AWS load balancers need no witness here: give the daemon config/iam-policy.json.
sources:
  - name: apps
    url: https://git.example.com/team/apps.git
    ref: main
    path: prod
    auth:
      token: {env: GIT_TOKEN}
