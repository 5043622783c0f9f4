# A pull request gets its plan as a comment. A merge applies to staging and shows production's plan.
#
# Production is applied from a second repository. Whoever can push to a repository can use its
# secrets and runners, and a private one has required reviewers only on GitHub Enterprise.
#
#   Here   the secrets RECONCILE_REVIEW_KEY, for an account that can only read production, and
#          RECONCILE_STAGING_KEY. No key or runner of this repository may be able to change production.
#   There  a private repository that only approvers can push to, with a runner of its own, the secret
#          RECONCILE_PRODUCTION_KEY, and the variable RECONCILE_PRODUCTION set to its own OWNER/NAME.
#          Until that is set, nothing is applied to production.
#   Both   the variables RECONCILE_KNOWN_HOSTS and RECONCILE_SSH_USER
#
# To approve a commit, push it to main there. A schedule there keeps production converged on it.
name: reconcile

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "*/15 * * * *"

permissions:
  contents: read

env:
  RECONCILE_SSH_USER: ${{ vars.RECONCILE_SSH_USER }}
  RECONCILE_KNOWN_HOSTS: ${{ vars.RECONCILE_KNOWN_HOSTS }}

jobs:
  validate:
    if: github.event_name != 'schedule' && vars.RECONCILE_PRODUCTION != github.repository
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          ci/reconcile validate
          ci/reconcile validate -i inventories/staging.ini

  review:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted # with Python 3.11 or later, and a way to the cluster
    concurrency: review-${{ github.event.pull_request.number }}
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - name: Post the plan for production
        run: ci/review
        env:
          GITHUB_TOKEN: ${{ github.token }}
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_REVIEW_KEY }}

  staging:
    if: github.event_name == 'push'
    needs: validate
    runs-on: self-hosted
    concurrency: staging
    steps:
      - uses: actions/checkout@v4
      - name: Apply to staging
        run: |
          RECONCILE_INVENTORY=inventories/staging.ini ci/apply --wait 30m || case $? in
            4) echo "::notice title=Waiting::Some moves wait for running work. A later run finishes them." ;;
            5) echo "::warning title=Stuck::Staging won't match the policy without a person. The log says why." ;;
            *) exit 1 ;;
          esac
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_STAGING_KEY }}

  plan:
    needs: staging
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Show the plan for production
        run: |
          ci/reconcile --dry-run --format markdown >>"$GITHUB_STEP_SUMMARY"
          printf '\nTo approve:\n\n    git push production %s:refs/heads/main\n' "$GITHUB_SHA" >>"$GITHUB_STEP_SUMMARY"
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_REVIEW_KEY }}

  production:
    if: github.event_name != 'pull_request' && vars.RECONCILE_PRODUCTION == github.repository
    runs-on: self-hosted
    concurrency: production
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main # the last approved commit, also when an old run is started again
      - name: Apply to production
        run: |
          [ "$GITHUB_EVENT_NAME" = schedule ] || set -- --wait 30m
          ci/apply "$@" || case $? in
            4) echo "::notice title=Waiting::Some moves wait for running work. The schedule finishes them." ;;
            5) echo "::error title=Stuck::Production won't match the policy without a person. The log says why."; exit 1 ;;
            *) exit 1 ;;
          esac
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_PRODUCTION_KEY }}
