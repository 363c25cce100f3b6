# shellcheck shell=bash
# What the scripts share: the packages that they need, and the build. Source it from the root of
# the checkout.

BUILD_PACKAGES=(build-essential cmake ninja-build pkg-config libevent-dev libssl-dev
    libmicrohttpd-dev libcurl4-openssl-dev libjansson-dev libyaml-dev libsqlite3-dev libpq-dev
    uthash-dev libarchive-dev libexpat1-dev libidn2-dev tzdata openssl help2man)
PACKAGING_PACKAGES=(dpkg-dev file)
TEST_PACKAGES=(libcmocka-dev python3-pytest python3-pytest-xdist python3-yaml rpm iproute2
    nftables libfaketime curl python3-cryptography python3-keystone chromium debootstrap git
    clang-tools dnf createrepo-c)
# Installing these would start their servers, so they are only unpacked.
UNPACKED_TEST_PACKAGES=(nginx prometheus prometheus-alertmanager)
UNPACKED_BENCH_PACKAGES=(nginx serf prometheus-blackbox-exporter cfengine3 libpromises3)
TOOLS_FOLDER=build-test/tools
BENCH_PACKAGES=(python3-pytest python3-yaml python3-cryptography ansible-core iproute2 liblmdb0
    libpcre3 libvirt0)
REBOOT_PACKAGES=(python3-pytest python3-pytest-xdist python3-yaml python3-cryptography mmdebstrap
    qemu-system-x86 netcat-openbsd e2fsprogs)
VALGRIND_PACKAGES=(valgrind)
FUZZ_PACKAGES=(libcmocka-dev clang libclang-rt-dev llvm)
COVERAGE_PACKAGES=(clang libclang-rt-dev llvm lcov)
LINT_PACKAGES=(libcmocka-dev clang-format clang-tidy clang-tools flake8 mypy shellcheck eslint
    node-typescript)

# Debian's Python packages are seen by this interpreter alone.
export PYTHON=/usr/bin/python3

install_missing() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu. Muster needs your system's equivalents of: $*" >&2
        return
    fi
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing. As root, run: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
    # One unreachable source fails the update, though the others may have all that we need.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y \
        --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

unpack_missing() {
    command -v apt-get >/dev/null || return 0
    local package
    mkdir -p "$TOOLS_FOLDER"
    for package in "$@"; do
        [[ -e $TOOLS_FOLDER/$package.unpacked ]] || (
            cd "$TOOLS_FOLDER" || exit
            echo "Unpacking into $TOOLS_FOLDER: $package" >&2
            # The package lists may be missing or out of date.
            apt-get download -qq "$package" ||
                { apt-get update -qq || true; apt-get download -qq "$package"; } || exit
            dpkg-deb -x "$package"_*.deb . && rm "$package"_*.deb && touch "$package.unpacked"
        ) || echo "Cannot fetch $package; its tests need its programs on the PATH." >&2
    done
}

# The server's package has its major version in its name.
unpack_postgresql() {
    command -v apt-cache >/dev/null || return 0
    local version
    version=$(apt-cache depends postgresql 2>/dev/null | sed -n 's/.*Depends: postgresql-//p')
    [[ -z $version ]] || unpack_missing "postgresql-$version" "postgresql-client-$version"
}

# set_up build|package|test|reboot|valgrind|fuzz|coverage|bench|lint: install what that job needs.
set_up() {
    case $1 in
    build) install_missing "${BUILD_PACKAGES[@]}" ;;
    package) install_missing "${BUILD_PACKAGES[@]}" "${PACKAGING_PACKAGES[@]}" ;;
    test)
        install_missing "${BUILD_PACKAGES[@]}" "${PACKAGING_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
        unpack_missing "${UNPACKED_TEST_PACKAGES[@]}"
        unpack_postgresql
        ;;
    reboot)
        install_missing "${BUILD_PACKAGES[@]}" "${PACKAGING_PACKAGES[@]}" "${REBOOT_PACKAGES[@]}"
        ;;
    bench)
        install_missing "${BUILD_PACKAGES[@]}" "${BENCH_PACKAGES[@]}"
        unpack_missing "${UNPACKED_BENCH_PACKAGES[@]}"
        unpack_postgresql
        ;;
    fuzz) install_missing "${BUILD_PACKAGES[@]}" "${FUZZ_PACKAGES[@]}" ;;
    valgrind) install_missing "${VALGRIND_PACKAGES[@]}" ;;
    coverage)
        set_up test
        install_missing "${COVERAGE_PACKAGES[@]}"
        ;;
    lint) install_missing "${BUILD_PACKAGES[@]}" "${LINT_PACKAGES[@]}" ;;
    esac
}

# pytest_workers PER_CORE: the end-to-end tests mostly wait, so they get more workers than cores.
pytest_workers() {
    local workers=$(($(nproc) * $1))
    echo "$((workers < 16 ? workers : 16))"
}

# run_pytest PROGRAMS OPTION...: end-to-end tests of the programs in that folder.
run_pytest() {
    MUSTER_BIN=$1 "$PYTHON" -m pytest -q -ra -n "$(pytest_workers 3)" "${@:2}"
}

# configure_in FOLDER [CMAKE OPTION...]
configure_in() {
    cmake -S . -B "$1" -G Ninja --log-level=WARNING "${@:2}"
}

# build_in FOLDER [CMAKE OPTION...]
build_in() {
    configure_in "$@" && cmake --build "$1"
}

# build_packages FOLDER [CMAKE OPTION...]: the .deb files, in FOLDER/packages.
build_packages() (
    local folder=$1
    shift
    umask 022 # The packages' folders take their mode from it.
    export DEB_BUILD_MAINT_OPTIONS=hardening=+all
    rm -rf "$folder/packages"
    configure_in "$folder" -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=/usr \
        -DCMAKE_C_FLAGS="$(dpkg-buildflags --get CPPFLAGS) $(dpkg-buildflags --get CFLAGS)" \
        -DCMAKE_EXE_LINKER_FLAGS="$(dpkg-buildflags --get LDFLAGS)" "$@" &&
        cmake --build "$folder" --target packaged &&
        cpack --config "$folder/CPackConfig.cmake" -B "$folder/packages" &&
        rm -r "$folder/packages/_CPack_Packages"
)

# build_fuzzers TARGET: in build-fuzz, with only the libraries that it links.
build_fuzzers() {
    configure_in build-fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DMUSTER_TESTS=ON \
        -DMUSTER_SANITIZE=ON -DMUSTER_FUZZ=ON &&
        cmake --build build-fuzz --target "$1"
}
