# shellcheck shell=bash
# GitHub's published API schemas, against which the stand-in GitHub checks its traffic, and its
# example webhooks.
: "${cache:?source common.sh first}"

openapi_version=24.0.0
graphql_version=16.0.0
webhooks_version=7.6.1

fetch_schemas() {
  export RETICENT_TEST_SCHEMAS=$cache/schemas/$openapi_version-$graphql_version-$webhooks_version
  fetch_schema openapi.json "@octokit/openapi@$openapi_version" generated/api.github.com.json
  fetch_schema schema.graphql "@octokit/graphql-schema@$graphql_version" schema.graphql
  fetch_schema webhooks.json "@octokit/webhooks-examples@$webhooks_version" api.github.com/index.json
}

# fetch_schema NAME NPM_PACKAGE FILE_IN_PACKAGE
fetch_schema() {
  local target=$RETICENT_TEST_SCHEMAS/$1 package=$2 file=$3 bin tarball
  [[ ! -s $target ]] || return 0
  bin=$(require npm nodejs npm)
  say "downloading $package"
  tarball=$(cd "${scratch:?}" && PATH=$bin:$PATH npm pack --loglevel=error "$package") ||
    die "could not download $package."
  tar -xzf "$scratch/$tarball" -C "$scratch" "package/$file"
  # Only a rename within one directory is sure to be atomic.
  mkdir -p "$RETICENT_TEST_SCHEMAS"
  cp "$scratch/package/$file" "$target.$$"
  mv "$target.$$" "$target"
}
