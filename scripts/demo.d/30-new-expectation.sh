# shellcheck shell=bash
# Stored facts are judged against a new expectation with no audit.

heading "The expectation changes"
say "Firmware 2.20.0 is to be the standard. A dry run gives the reach from facts already stored."
sed 's/2\.19\.1/2.20.0/' fleet.yaml >next.yaml
show muster apply -f next.yaml --dry-run
expect_shown firmware "3 subclouds"

say "Every site is out of sync by the time that apply returns."
show muster apply -f next.yaml
for subcloud in berlin lyon osaka; do
    check_is "$subcloud" firmware out-of-sync || fail "$subcloud still shows its old status"
done
show muster subcloud list

say "The hosts get the new firmware."
for root in sites/*/*/root; do
    echo 2.20.0 >"$root/etc/firmware-version"
done
mv next.yaml fleet.yaml
muster audit firmware >/dev/null
muster wait --for in-sync --timeout "${PATIENCE_SECONDS}s" >/dev/null
show muster status

suggest "muster apply -f fleet.yaml --dry-run" "after editing that file"
