# Cette évaluation dépense du quota : elle ne part qu'à la main, ou avec l'étiquette « live-eval ».
name: live

on:
  workflow_dispatch:
  pull_request:
    types: [labeled]

permissions:
  contents: read

jobs:
  evaluate:
    # Jamais pour un fork : son code ne doit pas approcher la clé.
    if: >-
      !github.event.repository.fork && (
        github.event_name == 'workflow_dispatch' || (
          github.event.label.name == 'live-eval' &&
          github.event.pull_request.head.repo.full_name == github.repository))
    # Ici plutôt qu'en tête du fichier : une autre étiquette annulerait l'évaluation en attente.
    concurrency: live
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install -r requirements.txt
      - run: python evaluer.py --live --require-thresholds --repeat 3 --out report
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
      - if: always() && hashFiles('report/summary.md') != ''
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report
