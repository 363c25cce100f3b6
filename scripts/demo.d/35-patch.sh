# shellcheck shell=bash
# A signed patch, from its folder to the hosts. The selector keeps it from later stories' sites.

heading "A patch for three sites"
mkdir -p leap-fix/files/etc
printf 'id: leap-fix\nsummary: Smear leap seconds\n' >leap-fix/patch.yaml
echo "leapsecmode slew" >leap-fix/files/etc/time.conf
say "A patch is a folder, signed with a key that the controller trusts."
show muster patch build leap-fix --key signing.pem --output leap-fix.patch
show muster patch upload leap-fix.patch

say "Applying it touches no host, but every site that lacks it is out of sync at once."
show muster patch apply leap-fix --select 'region=eu|asia'
for subcloud in berlin lyon osaka; do
    check_is "$subcloud" patching out-of-sync || fail "$subcloud still shows its old status"
done
show muster patch query
expect_shown leap-fix Partial-Apply

say "A rollout installs it, and believes only a fresh audit."
show muster rollout start patching --max-parallel 2 --wait
for root in sites/*/*/root; do
    cmp -s leap-fix/files/etc/time.conf "$root/etc/time.conf" || fail "$root lacks the patch"
done
muster wait --for in-sync --timeout "${PATIENCE_SECONDS}s" >/dev/null
show muster patch query-hosts
expect_shown berlin/web Yes

suggest "muster patch remove leap-fix" "then a rollout takes it off the hosts"
