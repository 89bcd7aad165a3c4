//! Programs on this machine that could read files for a test, and that are not observed.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::{IpAddr, Ipv6Addr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use downwind_core::repo::NamePatterns;
use foldhash::HashMap;
use nix::ifaddrs::getifaddrs;
use nix::sys::socket::SockaddrStorage;

use super::lineage::Owner;
use crate::observation::Served;

/// What the C library asks for names, and where it logs.
const SYSTEM_SOCKETS: &[&str] =
    &["/dev/log", "/run/nscd", "/run/systemd", "/var/lib/sss", "/var/run/nscd"];
const NAME_SERVICE_PORT: u16 = 53;
/// The state of a socket that waits for connections, in `/proc/net/tcp`.
const LISTENING: &str = "0A";
/// The state of one that takes datagrams from anybody, in `/proc/net/udp`.
const UNCONNECTED: &str = "07";

#[derive(PartialEq, Eq, Hash)]
pub(super) enum Endpoint {
    /// Of this machine.
    Port(u16),
    Socket(PathBuf),
    /// A socket that is not in the file system.
    Abstract(Vec<u8>),
}

pub(super) struct Services<'a> {
    /// The ports that were served before any test used one. The kernel is slow to list them, and most
    /// traces never ask.
    ports: LazyCell<BTreeMap<u16, Served>>,
    /// Those that have been seen served since, each with the maker of its socket if that was observed.
    new_ports: HashMap<u16, Option<Owner>>,
    /// By inode, the sockets of observed processes that may have got any free port.
    sockets: HashMap<u64, Owner>,
    /// The sockets that observed processes have made, each with its latest maker.
    bound: HashMap<Endpoint, Owner>,
    harmless: &'a NamePatterns,
}

struct ServingSocket {
    port: u16,
    inode: u64,
    is_tcp: bool,
}

impl Endpoint {
    /// From a `sockaddr`. `None` for another machine, or another kind of address.
    pub(super) fn parse(address: &[u8]) -> Option<Self> {
        let (family, rest) = address.split_first_chunk()?;
        let host = match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNIX if rest.first()? == &0 => {
                return Some(Self::Abstract(rest[1..].to_vec()));
            }
            libc::AF_UNIX => {
                let path = rest.split(|&byte| byte == 0).next()?;
                return Some(Self::Socket(OsStr::from_bytes(path).into()));
            }
            libc::AF_INET => IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?),
            libc::AF_INET6 => Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?).to_canonical(),
            _ => return None,
        };
        let port = u16::from_be_bytes(*rest.first_chunk()?);
        (host.is_loopback() || host.is_unspecified() || is_own_address(host))
            .then_some(Self::Port(port))
    }
}

impl<'a> Services<'a> {
    pub(super) fn new(harmless: &'a NamePatterns) -> Self {
        Self {
            ports: LazyCell::new(served_ports),
            new_ports: HashMap::default(),
            sockets: HashMap::default(),
            bound: HashMap::default(),
            harmless,
        }
    }

    /// How a port was served before any test used one. `None` if one has been given it by chance since.
    pub(super) fn was_served(&mut self, port: u16) -> Option<Served> {
        let is_known = self.ports.contains_key(&port) || self.is_bound(&Endpoint::Port(port));
        (is_known || !self.is_new(port)).then(|| self.served_at_start(port))
    }

    /// Whether a port that was free at the start has been opened since.
    fn is_new(&mut self, port: u16) -> bool {
        if !self.new_ports.contains_key(&port) && !self.is_bound(&Endpoint::Port(port)) {
            for ServingSocket { port, inode, .. } in serving_sockets() {
                let maker = self.new_ports.entry(port).or_default();
                *maker = maker.or(self.sockets.get(&inode).copied());
            }
        }
        self.new_ports.contains_key(&port) || self.is_bound(&Endpoint::Port(port))
    }

    pub(super) fn note_socket(&mut self, inode: u64, owner: Owner) {
        // The port that the socket is about to get must not pass for a service's.
        LazyCell::force(&self.ports);
        self.sockets.entry(inode).or_insert(owner);
    }

    pub(super) fn served_at_start(&self, port: u16) -> Served {
        self.ports.get(&port).copied().unwrap_or_default()
    }

    /// Whether an observed process has asked for this very endpoint.
    pub(super) fn is_bound(&self, endpoint: &Endpoint) -> bool {
        self.bound.contains_key(endpoint)
    }

    pub(super) fn note_bound(&mut self, endpoint: Endpoint, owner: Owner) {
        self.bound.insert(endpoint, owner);
    }

    /// How config names the service at an endpoint, if it is one to worry about.
    pub(super) fn unobserved(&mut self, endpoint: &Endpoint, client: Owner) -> Option<String> {
        let is_system = |path: &Path| SYSTEM_SOCKETS.iter().any(|folder| path.starts_with(folder));
        // What a server reads counts for the step that started it.
        let mut maker = self.bound.get(endpoint).copied();
        if let Endpoint::Port(port) = *endpoint
            && !self.ports.contains_key(&port)
        {
            if !self.is_new(port) {
                return None;
            }
            maker = maker.or(self.new_ports.get(&port).copied().flatten());
        }
        let is_anothers =
            matches!((maker, client), (Some(Owner::Step(a)), Owner::Step(b)) if a != b);
        let name = match endpoint {
            Endpoint::Port(NAME_SERVICE_PORT) => return None,
            Endpoint::Port(port)
                if maker.is_some() && !is_anothers && !self.ports.contains_key(port) =>
            {
                return None;
            }
            Endpoint::Port(port) => port.to_string(),
            _ if maker.is_some() && !is_anothers => return None,
            Endpoint::Socket(path) if is_system(path) || !path.exists() => return None,
            Endpoint::Socket(path) => path.display().to_string(),
            Endpoint::Abstract(name) => format!("@{}", name.escape_ascii()),
        };
        if self.harmless.matches(&name) { None } else { Some(name) }
    }
}

/// Whether one of this machine's interfaces has the address.
fn is_own_address(host: IpAddr) -> bool {
    static OWN: LazyLock<Vec<IpAddr>> = LazyLock::new(|| {
        let addresses =
            getifaddrs().into_iter().flatten().filter_map(|interface| interface.address);
        let host = |address: SockaddrStorage| {
            let version_4 = address.as_sockaddr_in().map(|it| it.ip().into());
            version_4.or_else(|| Some(address.as_sockaddr_in6()?.ip().into()))
        };
        addresses.filter_map(host).collect()
    });
    OWN.contains(&host)
}

/// Whether any process has the abstract socket with this name.
pub fn is_abstract_socket_bound(name: &[u8]) -> bool {
    // The table shows each zero byte as `@`, the first too.
    let shown = b" @".iter().chain(name).map(|&byte| if byte == 0 { b'@' } else { byte });
    let ending: Vec<u8> = shown.collect();
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    table.split(|&byte| byte == b'\n').any(|line| line.ends_with(&ending))
}

/// The TCP and UDP ports of this machine on which something listens.
pub fn served_ports() -> BTreeMap<u16, Served> {
    let mut ports: BTreeMap<u16, Served> = BTreeMap::new();
    for socket in serving_sockets() {
        let served = ports.entry(socket.port).or_default();
        served.tcp |= socket.is_tcp;
        served.udp |= !socket.is_tcp;
    }
    ports
}

fn serving_sockets() -> Vec<ServingSocket> {
    let tables =
        [("tcp", LISTENING), ("tcp6", LISTENING), ("udp", UNCONNECTED), ("udp6", UNCONNECTED)];
    let mut ports = Vec::new();
    for (name, serving) in tables {
        // `procfs_core` drops a whole table for one line that it cannot read, which would hide services.
        let table = std::fs::read_to_string(format!("/proc/net/{name}")).unwrap_or_default();
        let port = |line: &str| match line.split_whitespace().take(10).collect::<Vec<_>>()[..] {
            [_, local, _, state, .., inode] if state == serving => Some(ServingSocket {
                port: u16::from_str_radix(local.rsplit(':').next()?, 16).ok()?,
                inode: inode.parse().unwrap_or(0),
                is_tcp: name.starts_with("tcp"),
            }),
            _ => None,
        };
        ports.extend(table.lines().filter_map(port));
    }
    ports
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(host: std::net::Ipv4Addr) -> Option<Endpoint> {
        let family = (libc::AF_INET as u16).to_ne_bytes();
        Endpoint::parse(&[&family[..], &80_u16.to_be_bytes(), &host.octets()].concat())
    }

    #[test]
    fn the_address_of_every_interface_is_this_machines() {
        for interface in getifaddrs().unwrap() {
            if let Some(address) = interface.address.as_ref().and_then(|it| it.as_sockaddr_in()) {
                assert!(endpoint(address.ip()) == Some(Endpoint::Port(80)), "{address}");
            }
        }
        assert!(endpoint([203, 0, 113, 77].into()).is_none());
    }
}
