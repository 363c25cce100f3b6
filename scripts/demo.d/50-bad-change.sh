# shellcheck shell=bash
# A change that looks good at first is caught in the first wave, and undone.

# install_shop ROOT: an idle process stands in for the shop, and ends with the demo.
install_shop() {
    echo "cache = 64M" >"$1/etc/shop.conf"
    cat >"$1/restart-shop" <<END
[ ! -e shop.pid ] || kill "\$(cat shop.pid)" 2>/dev/null
if grep -q 64G etc/shop.conf; then lifetime=2; else lifetime=0; fi
timeout \$lifetime tail --pid=$$ -f /dev/null >/dev/null 2>&1 &
echo \$! >shop.pid
END
    (cd "$1" && sh restart-shop 9>&-)
}

heading "A bad change"
for root in sites/*/web/root; do
    install_shop "$root"
done
cat >shop.yaml <<'END'
policies:
  default: {waves: [1], soak: 10s, undo: true, max_parallel: 10}
checks:
  shop-conf: {kind: file, select: host=web, path: /etc/shop.conf, content: "cache = 64M\n"}
  shop:
    kind: service
    select: host=web
    pid: [cat, shop.pid]
    restart: [sh, restart-shop]
    watch: [/etc/shop.conf]
END
muster apply -f shop.yaml >/dev/null
muster wait --for in-sync --timeout "${PATIENCE_SECONDS}s" >/dev/null

say "Three sites run a shop. A typo gives it a cache of 64G: it will start, and die two seconds" \
    "later. The policy says to try one site first, to watch it for 10s, and to undo what fails."
sed 's/64M/64G/' shop.yaml >typo.yaml
show cat typo.yaml
show muster apply -f typo.yaml
muster audit shop-conf shop --wait >/dev/null
show muster rollout start --all --dry-run
expect_shown "Would fix 3 hosts"

say "The shop dies at the first site. That site gets its old file back, and no other is touched."
show_failure muster rollout start --all --wait
expect_shown paused "1 undone" "2 pending"
for root in sites/*/web/root; do
    grep -q 64M "$root/etc/shop.conf" || fail "$root has the bad file"
    kill -0 "$(<"$root/shop.pid")" || fail "the shop of $root is down"
done

say "All that is left to do is to take the typo back."
show muster rollout abort 3
show muster apply -f shop.yaml
muster wait --for in-sync --timeout "${PATIENCE_SECONDS}s" >/dev/null

suggest "sed -i s/64M/128M/ shop.yaml; muster apply -f shop.yaml" "a good change"
suggest "muster rollout start --all --wait" "goes out in two waves"
suggest "muster rollout undo 4 --wait" "and can still be taken back"
