# Set the variables RETICENT_PROVIDER and RETICENT_MODEL and the secret RETICENT_API_KEY.
# Without them, only the parsers run.
name: Review

on:
  pull_request:
    types: [opened, reopened, ready_for_review, synchronize, edited]

permissions:
  contents: read

concurrency: review-${{ github.event.pull_request.number }}

jobs:
  review:
    if: ${{ !github.event.pull_request.draft }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      issues: read
      pull-requests: write
      checks: write
    steps:
      # The reviewer is the one that has been merged, so a change to a prompt is judged and not obeyed.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - name: Install the oldest Rust that Cargo.toml allows
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --locked --package reticent
      - uses: ./describe
        with:
          binary: target/debug/reticent
          provider: ${{ vars.RETICENT_PROVIDER || 'anthropic' }}
          model: ${{ vars.RETICENT_MODEL }}
          api-key: ${{ secrets.RETICENT_API_KEY }}
      - uses: ./
        if: ${{ !cancelled() }}
        with:
          binary: target/debug/reticent
          provider: ${{ vars.RETICENT_PROVIDER || 'anthropic' }}
          model: ${{ vars.RETICENT_MODEL }}
          api-key: ${{ secrets.RETICENT_API_KEY }}
