#!/usr/bin/env bash
# Prints Linear's unstarted issues that have a label: alp queue run --from './linear.sh night'
set -euo pipefail
# shellcheck disable=SC2016
query='query($label: String!) { issues(first: 250, filter: {labels: {name: {eq: $label}}, state: {type: {eq: "unstarted"}}}) {
  pageInfo { hasNextPage } nodes { identifier title description inverseRelations { nodes { type issue { identifier state { type } } } } } } }'
jq -n --arg query "$query" --arg name "$1" '{query: $query, variables: {"label": $name}}' |
  curl -fsS "${LINEAR_URL:-https://api.linear.app/graphql}" -H @<(echo "Authorization: $LINEAR_API_KEY") -H 'Content-Type: application/json' -d @- |
  jq '.data.issues | if .pageInfo.hasNextPage then error("more than 250 issues") else .nodes end | map({
    id: .identifier, title, goal: .description, closes: .identifier,
    needs: [.inverseRelations.nodes[] | select(.type == "blocks" and (.issue.state.type | IN("completed", "canceled") | not)) | .issue.identifier]})'
