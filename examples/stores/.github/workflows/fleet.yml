# For a runner of your own that has `muster` and can reach the controller.
name: fleet

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# One run at a time for each branch, so that two merges are not applied at once.
concurrency: fleet-${{ github.ref }}

jobs:
  fleet:
    runs-on: self-hosted
    env:
      MUSTER_URL: ${{ vars.MUSTER_URL }}
      MUSTER_TOKEN: ${{ secrets.MUSTER_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - if: github.event_name == 'pull_request'
        run: ./ci.sh plan
      - if: github.event_name == 'push'
        run: ./ci.sh apply
