name: pages
on:
  push:
    branches: [main]
permissions: {}
concurrency: pages
jobs:
  build:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install .
      - run: armorbench report benchmarks/results --out site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
  # The only job that can write, and it runs none of the repository's code.
  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
