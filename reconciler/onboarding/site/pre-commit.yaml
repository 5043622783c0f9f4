# `pre-commit install` turns this on. It contacts no host, and needs reconcile on the PATH.
repos:
  - repo: local
    hooks:
      - id: reconcile-validate
        name: Validate the policy against production
        entry: reconcile validate
        language: system
        pass_filenames: false
        always_run: true
      - id: reconcile-validate-staging
        name: Validate the policy against staging
        entry: reconcile validate -i inventories/staging.ini
        language: system
        pass_filenames: false
        always_run: true
