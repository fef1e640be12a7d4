#!/usr/bin/env bash
# Usage: package.sh PROGRAM FOLDER
# Makes the tarball, the .deb, the .rpm and the chart in FOLDER, and the checksums of all that is there. PROGRAM must be
# in its build folder.
set -euo pipefail
# shellcheck source=scripts/release.sh
source "$(dirname "$(readlink -f "$0")")/release.sh"
mkdir -p "$2"
build=$(dirname "$(readlink -f "$1")") dist=$(readlink -f "$2")
arch=$(architecture_of "$1")
summary="Tells which NVIDIA GPU of a node is broken now, and what to do"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

# stage DESTDIR PREFIX
stage() {
  DESTDIR=$1 cmake --install "$build" --prefix "$2" --strip >/dev/null
  "$root/scripts/licences.sh" "$build" "$1$2/share/doc/gpuwitness/third-party"
}
pack() { tar --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -cz "$@"; }

stage "$work/tar" /usr/local
pack -f "$dist/gpuwitness-$version-linux-$arch.tar.gz" -C "$work/tar/usr/local" bin lib share
pack -f "$dist/gpuwitness-$version.tgz" -C "$root/deploy" --transform 's,^helm,gpuwitness,' helm

tree=$work/tree
stage "$tree" /usr
gzip -9n "$tree/usr/share/man/man1/gpuwitness.1"
cat >"$work/spec" <<SPEC
Name: gpuwitness
Version: $version
Release: 1
Summary: $summary
License: Apache-2.0
AutoReqProv: no
Requires(post): /usr/sbin/useradd
%description
$summary.
%install
cp -a $tree/. %{buildroot}
%post
$(cat "$root/deploy/packages/after-install.sh")
%preun
$(cat "$root/deploy/packages/before-removal.sh")
%files
%dir /etc/gpuwitness
%config(noreplace) /etc/gpuwitness/config.yaml
/usr/share/doc/gpuwitness
$(cd "$tree" && find usr -type f ! -path 'usr/share/doc/*' -printf '/%p\n')
SPEC
rpmbuild --quiet -bb "$work/spec" --target "$(processor_of "$1")" \
  -D "_topdir $work/rpm" -D "_dbpath $work/rpmdb" -D "__os_install_post %{nil}" \
  -D "_build_id_links none" -D "_buildhost localhost" -D "_binary_payload w6.gzdio" >&2
cp "$work"/rpm/RPMS/*/*.rpm "$dist/"

mv "$tree/usr/share/zsh/"{site-functions,vendor-completions} # where Debian looks
cp "$root/LICENSE" "$tree/usr/share/doc/gpuwitness/copyright"
install -D "$root/deploy/packages/after-install.sh" "$tree/DEBIAN/postinst"
install "$root/deploy/packages/before-removal.sh" "$tree/DEBIAN/prerm"
echo /etc/gpuwitness/config.yaml >"$tree/DEBIAN/conffiles"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: gpuwitness
Version: $version
Architecture: $arch
Maintainer: The gpuwitness project
Installed-Size: $(du -sk "$tree" | cut -f1)
Depends: passwd
Recommends: ca-certificates
Section: admin
Priority: optional
Description: $summary
CONTROL
dpkg-deb --root-owner-group -Zgzip -z6 --build "$tree" "$dist/gpuwitness_${version}_$arch.deb" >/dev/null

(cd "$dist" && sha256sum -- gpuwitness* >SHA256SUMS)
