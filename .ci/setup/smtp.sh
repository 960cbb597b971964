#!/usr/bin/env bash
# Nodemailer, as a second real client of the SMTP relay.
set -euo pipefail

version=10.6.7
tools=.tools/smtp

grep -qs "\"version\": \"$version\"" $tools/node_modules/nodemailer/package.json && exit
mkdir -p $tools
PATH="$PWD/.tools/node/bin:$PATH" npm install --silent --no-audit --no-fund --prefix $tools "nodemailer@$version"
