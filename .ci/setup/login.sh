#!/usr/bin/env bash
# oidc-provider, the authorization server at which tests/login/ and tests/access/ sign in.
set -euo pipefail

version=9.16.1
tools=.tools/login

grep -qs "\"version\": \"$version\"" $tools/node_modules/oidc-provider/package.json && exit
mkdir -p $tools
PATH="$PWD/.tools/node/bin:$PATH" npm install --silent --no-audit --no-fund --ignore-scripts --no-package-lock \
  --prefix $tools "oidc-provider@$version"
