# GitHub Actions: fails a pull request whose upgrade of PyTorch may cost over 5%.
# Copy it to .github/workflows/, and set the repository variable FAIRLAP_SOURCE to a git URL of
# Fairlap with a commit, as pip takes one. Both versions alternate within one job, so a shared
# runner's noise falls on both.
name: Framework upgrade

on:
  pull_request:
    paths: [requirements.txt]

permissions:
  contents: read

env:
  # As requirements.txt pins it, and as Fairlap names it.
  PACKAGE: torch
  FRAMEWORK: pytorch

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The merge commit and its first parent, which is the base.
          fetch-depth: 2

      - name: Read both versions
        run: |
          pin() { git show "$1:requirements.txt" | sed -n "s/^$PACKAGE==\([0-9.]*\).*/\1/p"; }
          OLD=$(pin HEAD^) NEW=$(pin HEAD)
          : "${OLD:?the base does not pin $PACKAGE}" "${NEW:?this change does not pin $PACKAGE}"
          printf 'OLD=%s\nNEW=%s\n' "$OLD" "$NEW" >>"$GITHUB_ENV"

      - name: Install Fairlap
        if: env.OLD != env.NEW
        env:
          FAIRLAP_SOURCE: ${{ vars.FAIRLAP_SOURCE }}
        run: pipx install "$FAIRLAP_SOURCE"

      # Add --model FILE.py:FACTORY and --batch to gate on your own work. With --strict, the job
      # also fails where the data cannot rule out such a loss.
      - name: Measure
        if: env.OLD != env.NEW
        run: >-
          orchestrate run --frameworks "$FRAMEWORK@$OLD,$FRAMEWORK@$NEW" --runtime local
          --until 2% --max-time 30m --fail-slower 5% --strict --anonymize

      - name: Show the answer
        if: ${{ !cancelled() && env.OLD != env.NEW }}
        run: cat results/anonymized-*/summary.md >>"$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && env.OLD != env.NEW }}
        with:
          name: fairlap-result
          path: results/anonymized-*/
