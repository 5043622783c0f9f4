# A pull request gets its plan as a comment. A merge applies to staging, then asks for approval of
# a saved plan for production. A schedule keeps production converged, on the last approved commit.
#
# Make four environments, each with the secret RECONCILE_SSH_KEY, and the variables
# RECONCILE_KNOWN_HOSTS and RECONCILE_SSH_USER:
#   review               an account that can only read: a pull request can use this key
#   staging              limited to the branch main
#   production           limited to main, WITH REQUIRED REVIEWERS: without them nothing waits
#   production-schedule  limited to main
name: reconcile

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "*/15 * * * *"

permissions:
  contents: read

jobs:
  validate:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: |
          ci/reconcile validate
          ci/reconcile validate -i inventories/staging.ini

  review:
    if: github.event.pull_request.head.repo.full_name == github.repository
    needs: validate
    runs-on: self-hosted # with Python 3.11 or later, gh, and a way to the cluster
    environment: review
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - name: Post the plan for production
        run: |
          code=0
          ci/reconcile --dry-run --format markdown >plan.md || code=$?
          [ ! -s plan.md ] || gh pr comment "$PULL_REQUEST" --body-file plan.md
          exit "$code"
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_SSH_KEY }}
          RECONCILE_SSH_USER: ${{ vars.RECONCILE_SSH_USER }}
          RECONCILE_KNOWN_HOSTS: ${{ vars.RECONCILE_KNOWN_HOSTS }}

  staging:
    if: github.event_name == 'push'
    needs: validate
    runs-on: self-hosted
    environment: staging
    concurrency: staging
    steps:
      - uses: actions/checkout@v4
      - name: Apply to staging
        run: |
          code=0
          ci/reconcile -i inventories/staging.ini --yes --wait 30m || code=$?
          [ "$code" -eq 4 ] || exit "$code"
          echo "::notice title=Waiting::Some moves wait for running work. A later run finishes them."
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_SSH_KEY }}
          RECONCILE_SSH_USER: ${{ vars.RECONCILE_SSH_USER }}
          RECONCILE_KNOWN_HOSTS: ${{ vars.RECONCILE_KNOWN_HOSTS }}

  plan:
    needs: staging
    runs-on: self-hosted
    environment: review
    steps:
      - uses: actions/checkout@v4
      - name: Save the plan for production
        run: ci/reconcile --dry-run --out plan.json --format markdown >>"$GITHUB_STEP_SUMMARY"
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_SSH_KEY }}
          RECONCILE_SSH_USER: ${{ vars.RECONCILE_SSH_USER }}
          RECONCILE_KNOWN_HOSTS: ${{ vars.RECONCILE_KNOWN_HOSTS }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json
          overwrite: true

  production:
    needs: plan
    runs-on: self-hosted
    environment: production
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          name: plan
      # First, so that the schedule never undoes the plan. Not forced, so that approving an old
      # run fails here.
      - name: Record the approval
        run: git push origin HEAD:refs/heads/approved
      - name: Apply the saved plan
        run: |
          code=0
          ci/reconcile --plan plan.json --yes --wait 30m || code=$?
          [ "$code" -eq 4 ] || exit "$code"
          echo "::notice title=Waiting::Some moves wait for running work. The schedule finishes them."
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_SSH_KEY }}
          RECONCILE_SSH_USER: ${{ vars.RECONCILE_SSH_USER }}
          RECONCILE_KNOWN_HOSTS: ${{ vars.RECONCILE_KNOWN_HOSTS }}

  converge:
    if: github.event_name == 'schedule'
    runs-on: self-hosted
    environment: production-schedule
    concurrency: converge
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Apply the last approved commit
        run: |
          if ! git rev-parse --quiet --verify origin/approved; then
            echo "::notice::No commit has been approved yet."
            exit 0
          fi
          git checkout --quiet --detach origin/approved
          ci/reconcile --yes
        env:
          RECONCILE_SSH_KEY: ${{ secrets.RECONCILE_SSH_KEY }}
          RECONCILE_SSH_USER: ${{ vars.RECONCILE_SSH_USER }}
          RECONCILE_KNOWN_HOSTS: ${{ vars.RECONCILE_KNOWN_HOSTS }}
