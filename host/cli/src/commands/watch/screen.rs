//! Drawing the board. It is laid out for 80 by 24, and uses any more room for output.

use std::time::Duration;

use alp_model::evidence::BudgetStatus;
use alp_model::session::Status;
use alp_model::text::{excerpt, printable};
use alp_session::views::NodeView;
use alp_store::now;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Cell, Paragraph, Row, Table, TableState};

use super::board::Board;

const KEYS: &str = "↑↓ select   PgUp/PgDn scroll   c cancel   q quit";

pub fn draw(frame: &mut Frame, board: &mut Board, colour: bool) {
    let rows = u16::try_from(board.tree.summary.total + 1).unwrap_or(u16::MAX);
    let [head, tree, output, foot] =
        Layout::vertical([Length(2), Length(rows), Fill(1), Length(1)]).areas(frame.area());
    frame.render_widget(header(board), head);
    let mut state = TableState::new().with_selected(board.position());
    frame.render_stateful_widget(table(board, colour), tree, &mut state);
    draw_output(frame, output, board);
    let footer = match &board.notice {
        _ if board.confirming => format!("Cancel {} and all below it? y/n", board.selected).bold(),
        Some(notice) => excerpt(notice, 200).bold(),
        None => KEYS.dim(),
    };
    frame.render_widget(footer, foot);
}

fn clock(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

fn header(board: &Board) -> Paragraph<'static> {
    let tree = &board.tree;
    let title = excerpt(tree.title.as_deref().unwrap_or(&tree.root.task), 200);
    let time = match tree.deadline_at {
        _ if tree.summary.active == 0 => "ended".to_owned(),
        Some(deadline) => format!("deadline in {}", clock(now().until(deadline))),
        None => "no deadline".to_owned(),
    };
    let for_main = tree
        .limits
        .max_children_per_execution
        .saturating_sub(tree.root.children.len());
    let allowance = format!(
        "delegations {}/{} used, {} left for main  ·  {} active  ·  {time}",
        tree.delegation.used,
        tree.delegation.limit,
        for_main.min(tree.delegation.remaining),
        tree.summary.active
    );
    Paragraph::new(vec![
        Line::from(format!("{}  {title}", tree.root_execution_id)).bold(),
        Line::from(allowance),
    ])
}

fn against(used: Option<u64>, budget: Option<u64>) -> String {
    let short = |count: u64| match count {
        ..10_000 => count.to_string(),
        10_000..10_000_000 => format!("{}k", count / 1000),
        _ => format!("{}M", count / 1_000_000),
    };
    let used = used.map_or_else(|| "?".to_owned(), short);
    budget.map_or_else(
        || used.clone(),
        |budget| format!("{used}/{}", short(budget)),
    )
}

fn table(board: &Board, colour: bool) -> Table<'static> {
    let paint = |shade: Color| {
        if colour {
            Style::new().fg(shade)
        } else {
            Style::new()
        }
    };
    let row = |(branches, node): (String, &NodeView)| {
        let usage = node.usage.unwrap_or_default();
        let budget = node.budget.unwrap_or_default();
        let spent = match budget.status(&usage) {
            BudgetStatus::Exceeded => paint(Color::Red).bold(),
            BudgetStatus::Within | BudgetStatus::Unknown => Style::new(),
        };
        let state = match node.status {
            Status::Preparing | Status::Queued | Status::Running => Color::Cyan,
            Status::Completed => Color::Green,
            Status::Cancelling | Status::Cancelled => Color::Yellow,
            Status::Failed | Status::Interrupted => Color::Red,
        };
        let pending = if node.required_evidence.is_empty() {
            ""
        } else {
            "pending"
        };
        Row::new([
            Cell::new(branches + &excerpt(&node.agent_id, 40)),
            Cell::new(node.status.to_string()).style(paint(state)),
            Cell::new(clock(
                node.created_at.until(node.ended_at.unwrap_or_else(now)),
            )),
            Cell::new(against(usage.counted_tokens(), budget.tokens)).style(spent),
            Cell::new(against(usage.tool_calls, budget.tool_calls)).style(spent),
            Cell::new(
                node.evidence
                    .as_ref()
                    .map_or(pending.to_owned(), |mark| mark.evaluation.to_string()),
            ),
            Cell::new(
                node.acceptance
                    .as_ref()
                    .map_or(String::new(), |verdict| verdict.decision.to_string()),
            ),
        ])
    };
    let widths = [
        Fill(1),
        Length(11),
        Length(7),
        Length(11),
        Length(9),
        Length(11),
        Length(8),
    ];
    Table::new(board.tree.rows().into_iter().map(row), widths)
        .header(
            Row::new([
                "ROLE", "STATE", "TIME", "TOKENS", "TOOLS", "EVIDENCE", "VERDICT",
            ])
            .dim(),
        )
        .highlight_symbol("> ")
        .row_highlight_style(Style::new().reversed())
}

/// Breaks text into rows of at most `width` columns, with nothing in them that steers a terminal.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in printable(text).replace('\t', "    ").lines() {
        let mut row = String::new();
        let mut used = 0;
        for c in line.chars() {
            let columns = Span::raw(&*c.encode_utf8(&mut [0; 4])).width();
            if used + columns > width {
                rows.push(std::mem::take(&mut row));
                used = 0;
            }
            row.push(c);
            used += columns;
        }
        rows.push(row);
    }
    rows
}

fn draw_output(frame: &mut Frame, area: Rect, board: &mut Board) {
    let node = board.node();
    let runtime = [Some(node.runtime.as_str()), node.model.as_deref()]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" ");
    let block = Block::new()
        .borders(Borders::TOP)
        .title(excerpt(&format!("{}  ·  {runtime}", node.execution_id), 200) + " ");
    let about = [
        (!node.task.is_empty()).then(|| format!("task: {}", node.task)),
        node.error.as_ref().map(ToString::to_string),
        node.cancellation
            .as_ref()
            .map(|it| format!("{}, requested by {}", it.reason, it.requested_by)),
    ];
    let about: Vec<_> = about
        .iter()
        .flatten()
        .map(|text| Line::from(excerpt(text, area.width.into())).dim())
        .collect();
    let [top, body] =
        Layout::vertical([Length(about.len() as u16), Fill(1)]).areas(block.inner(area));
    frame.render_widget(block, area);
    frame.render_widget(Paragraph::new(about), top);

    let rows = wrap(&board.output, body.width.into());
    let hidden = rows.len().saturating_sub(body.height.into());
    board.scroll = board.scroll.min(hidden);
    let shown: Vec<_> = rows
        .into_iter()
        .skip(hidden - board.scroll)
        .take(body.height.into())
        .map(Line::from)
        .collect();
    frame.render_widget(Paragraph::new(shown), body);
}
