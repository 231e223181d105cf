#!/usr/bin/env bash
# An MCP server over stdio whose tools misbehave on request. Appends its process id to the file $1.
# shellcheck disable=SC2016
echo $$ >>"$1"
echo 'Mock server starting'

respond() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
respond_with_text() { respond '"result":{"content":[{"type":"text","text":"'"$1"'"}]}'; }

tools='{"name":"tree.walk","inputSchema":{"type":"object","properties":{"next":{"$ref":"#"}},"anyOf":[{}]}}'
tools+=',{"name":"echo","inputSchema":{"type":"object","properties":{"n":{"type":"integer"}}}}'
for name in env media fail reject crash hang flood oversize garbage detach; do
  tools+=',{"name":"'$name'","inputSchema":{"type":"object"}}'
done

while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] || continue
  id=${BASH_REMATCH[1]}
  case $line in
  *'"method":"initialize"'*)
    [[ $STATELESS ]] && respond '"error":{"code":-32022,"message":"unsupported version"}' && continue
    respond '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"mock","version":"1"}}' ;;
  *'"method":"server/discover"'*)
    respond '"result":{"resultType":"complete","ttlMs":0,"cacheScope":"private","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
  *'"method":"tools/list"'*) respond '"result":{"tools":['"$tools"']}' ;;
  *'"name":"echo"'* | *'"name":"tree.walk"'*)
    arguments=${line#*\"arguments\":}
    respond '"result":{"content":[],"structuredContent":'"${arguments%\}\}}"'}' ;;
  *'"name":"env"'*) respond_with_text "$(env | tr '\n' ' ')" ;;
  *'"name":"media"'*)
    respond '"result":{"content":[{"type":"image","mimeType":"image/png","data":"'"$PNG"'"},{"type":"audio","mimeType":"audio/wav","data":""},{"type":"resource","resource":{"uri":"a:b","text":"notes"}}]}' ;;
  *'"name":"fail"'*) respond '"result":{"isError":true,"content":[{"type":"text","text":"no such row"}]}' ;;
  *'"name":"crash"'*) echo 'out of memory' >&2 && exit 7 ;;
  *'"name":"hang"'*) sleep 1000 ;;
  *'"name":"flood"'*) yes '' ;;
  *'"name":"oversize"'*) yes | tr -d '\n' ;;
  *'"name":"garbage"'*) echo '<html>' ;;
  *'"name":"detach"'*)
    trap '' TERM
    sleep 1000 &
    echo $! >>"$1"
    wait ;;
  *) respond '"error":{"code":-32601,"message":"unsupported"}' ;;
  esac
done
