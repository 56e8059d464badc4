//! Finds a user in the image's own files, as Docker does. A static executable has no other source.

use std::{
    env,
    io::{self, Read},
};

use crate::files::open_without_waiting;

const MAX_TABLE_BYTES: u64 = 16 << 20;

// The columns of `/etc/passwd` and `/etc/group`.
const NAME: usize = 0;
const ID: usize = 2;
const USER_GROUP: usize = 3;
const USER_HOME: usize = 5;
const GROUP_MEMBERS: usize = 3;

#[derive(Clone)]
pub struct User {
    pub id: u32,
    pub group: u32,
    pub other_groups: Vec<u32>,
}

impl User {
    pub fn numbered(id: u32) -> Self {
        Self {
            id,
            group: id,
            other_groups: Vec::new(),
        }
    }
}

/// The user that `user[:group]` names, with their home. The empty name is root's.
pub fn find(named: &str) -> io::Result<(User, String)> {
    let users = table("/etc/passwd", 6);
    let groups = table("/etc/group", 4);
    let (user, group) = named.split_once(':').unwrap_or((named, ""));
    let user = if user.is_empty() || user == "root" {
        "0"
    } else {
        user
    };
    let entry = look_up(&users, user);
    let mut found = User {
        id: parse_id(entry.map_or(user, |entry| &entry[ID]), named)?,
        group: parse_id(entry.map_or("0", |entry| &entry[USER_GROUP]), named)?,
        other_groups: Vec::new(),
    };
    if !group.is_empty() {
        found.group = parse_id(
            look_up(&groups, group).map_or(group, |entry| &entry[ID]),
            named,
        )?;
    } else if let Some(entry) = entry {
        let joined = groups.iter().filter(|group| {
            group[GROUP_MEMBERS]
                .split(',')
                .any(|member| member == entry[NAME])
        });
        found.other_groups = joined.filter_map(|group| group[ID].parse().ok()).collect();
    }
    // We were started with root's home, unless the image sets one for everybody.
    let roots_home = look_up(&users, "0").map_or("/", |root| &root[USER_HOME]);
    let images_home = env::var("HOME").ok().filter(|home| home != roots_home);
    let own_home = entry
        .map(|entry| entry[USER_HOME].clone())
        .filter(|home| home.starts_with('/'));
    let home = images_home
        .or(own_home)
        .unwrap_or(format!("/home/user-{}", found.id));
    Ok((found, home))
}

fn parse_id(text: &str, named: &str) -> io::Result<u32> {
    text.parse()
        .map_err(|_| io::Error::other(format!("the image has no user `{named}`")))
}

fn table(path: &str, columns: usize) -> Vec<Vec<String>> {
    let mut bytes = Vec::new();
    // An image may lack the file, and still run a user by number.
    let _ = open_without_waiting(path.as_ref())
        .and_then(|file| file.take(MAX_TABLE_BYTES).read_to_end(&mut bytes));
    let rows = String::from_utf8_lossy(&bytes).into_owned();
    let rows = rows
        .lines()
        .map(|line| line.split(':').map(str::to_owned).collect::<Vec<_>>());
    rows.filter(|row| row.len() >= columns).collect()
}

fn look_up<'a>(table: &'a [Vec<String>], name_or_id: &str) -> Option<&'a Vec<String>> {
    table
        .iter()
        .find(|row| row[NAME] == name_or_id || row[ID] == name_or_id)
}
