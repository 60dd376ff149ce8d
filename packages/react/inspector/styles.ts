/** Light or dark follows the `color-scheme` of the element that the panel is mounted in. */
export const STYLES = `
:host {
  display: block; height: 100%;
  --surface: light-dark(#fff, #191c1e); --sunken: light-dark(#f5f5f2, #212528); --line: light-dark(#e4e3de, #30353a);
  --ink: light-dark(#1c2321, #e9ecea); --quiet: light-dark(#5f6764, #9ca6a3);
  --accent: light-dark(#0f6e5f, #62cdb7); --accent-soft: light-dark(#e4f2ee, #16322d);
  --warn: light-dark(#8a5200, #f0bd6b); --warn-soft: light-dark(#fdf3df, #342915);
  --bad: light-dark(#b3261e, #ff9d94); --guess: light-dark(#6546b5, #bfaaf5); --bar: light-dark(#b9b7ae, #5d656b);
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, 'Liberation Mono', monospace;
}
* { box-sizing: border-box; margin: 0; }
ul { padding: 0; list-style: none; }
h3 { font-size: 13px; font-weight: 600; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
button, input, textarea { font: inherit; color: inherit; accent-color: var(--accent); }
button { cursor: pointer; padding: 4px 10px; border: 1px solid var(--line); border-radius: 7px; background: var(--surface); }
button:hover:enabled { border-color: var(--quiet); }
button:disabled { cursor: default; }
button.primary { background: var(--accent); border-color: transparent; color: var(--surface); }
button.danger { background: var(--bad); border-color: transparent; color: var(--surface); }
input:is([type=text], [type=search]), textarea {
  min-width: 0; padding: 4px 8px; border: 1px solid var(--bar); border-radius: 7px; background: var(--surface);
}
.panel {
  display: flex; flex-direction: column; height: 100%; overflow-wrap: anywhere; text-align: start;
  outline-offset: -2px; font: 13px/1.45 system-ui, 'Noto Sans', sans-serif; color: var(--ink); background: var(--surface);
}
.scroll { flex: auto; scrollbar-width: thin; scroll-padding-block: 12px; min-height: 0; overflow-y: auto; outline-offset: -2px; }
.quiet { color: var(--quiet); }
.note { padding: 16px; color: var(--quiet); }
.error { grid-column: 1 / -1; color: var(--bad); }
.empty { margin: 0 auto; padding: 56px 24px; max-width: 330px; text-align: center; }
.empty h3 { font-size: 15px; margin-bottom: 6px; }
.empty p { color: var(--quiet); }
.filter { margin: 10px 16px 2px; }

.fact {
  display: grid; grid-template-columns: max(104px, 24%) minmax(0, 1fr) auto; gap: 1px 10px; align-items: baseline;
  padding: 9px 16px 9px 10px; border-bottom: 1px solid var(--line);
}
.stacked .key { grid-column: 1 / 3; }
.stacked .delivery { grid-area: 1 / 3; }
.stacked :is(.value, .meta) { grid-column: 1 / -1; margin-inline-start: 17px; }
.key { display: flex; align-items: baseline; gap: 7px; padding: 2px 4px; border: 0; background: none; font: 12px/20px var(--mono); text-align: start; }
.key::before {
  content: ''; flex: none; width: 6px; height: 6px; border: solid var(--quiet); border-width: 0 1.5px 1.5px 0;
  translate: 0 -1px; rotate: -45deg;
}
.key[aria-expanded=true]::before { rotate: 45deg; translate: 0 -3px; }
.key:hover { color: var(--accent); }
.value { max-height: 12em; overflow-y: auto; font-size: 14px; font-weight: 600; white-space: pre-wrap; }
.value i { font-weight: 400; }
.meta { grid-column: 2 / -1; display: flex; flex-wrap: wrap; column-gap: 10px; font-size: 12px; }
.meta > span { min-width: 0; }
.meta s { display: inline-block; max-width: min(16em, 100%); overflow: hidden; vertical-align: bottom; text-overflow: ellipsis; white-space: nowrap; }
s, b, q { unicode-bidi: isolate; }
.members { display: flex; flex-wrap: wrap; gap: 4px; }
.members li { padding: 0 8px; border-radius: 6px; background: var(--sunken); }
.members button { margin-inline: 2px -8px; padding: 0 7px; border: 0; background: none; }
.more { padding: 8px 16px; }
:is(.members, .claims) .more { padding: 0; font-size: 12px; font-weight: 400; }
.members .more button { margin: 0; color: var(--accent); }
.undo { display: flex; align-items: center; gap: 12px; padding: 6px 16px; background: var(--accent-soft); }
.undo span { flex: 1; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
.undo .error { white-space: normal; }
.source { font-weight: 600; color: var(--accent); }
.source.inferred { color: var(--guess); }
.delivery { font-size: 11px; white-space: nowrap; color: var(--quiet); }
.delivery.synced::before { content: '✓ ' / ''; color: var(--accent); }
.delivery.saved { padding: 1px 7px; border-radius: 9px; color: var(--warn); background: var(--warn-soft); }
.delivery.unsaved { color: var(--bad); }
.conflict, .details { grid-column: 1 / -1; margin: 6px 0 2px 6px; padding: 10px; border-radius: 9px; background: var(--sunken); }
.conflict { display: flex; flex-wrap: wrap; gap: 6px; background: var(--warn-soft); }
.conflict button { flex: 1 1 130px; max-height: 10em; overflow-y: auto; }
.conflict button span { display: block; }
.conflict p { width: 100%; font-size: 12px; color: var(--warn); }
.conflict .quiet, .claims .quiet { font-size: 12px; }
.claims { display: grid; gap: 8px; }
.claims q { font-size: 12px; font-style: italic; }
.form { display: flex; flex-wrap: wrap; gap: 6px; margin-top: 10px; }
.form > :is(p, label, textarea) { width: 100%; }
.form > input { flex: 1 1 160px; }
.form label { display: flex; gap: 6px; align-items: baseline; }
.history { display: grid; grid-template-columns: auto 1fr; gap: 2px 12px; padding: 9px 16px; border-top: 1px solid var(--line); font-size: 12px; }
.history label { font-weight: 600; }
.history output { overflow: hidden; text-align: end; text-overflow: ellipsis; white-space: nowrap; color: var(--quiet); }
.history input { grid-column: 1 / -1; width: 100%; }
.history.past { background: var(--warn-soft); }
.history.past output { color: var(--warn); }

.chart { padding: 12px 16px 10px; border-bottom: 1px solid var(--line); }
.chart figcaption { display: flex; justify-content: space-between; gap: 8px; }
.bars { display: flex; height: 84px; margin: 6px 0; border-bottom: 1px solid var(--line); }
.bars button { display: flex; flex: 0 1 36px; min-width: 0; align-items: end; gap: 1px; padding: 4px min(4px, 0.4%) 0; border: 0; border-radius: 4px 4px 0 0; background: none; }
.bars button:is(:hover, [aria-pressed=true]) { background: var(--sunken); box-shadow: 0 2px var(--ink); }
.bars span { flex: 1; min-height: 1px; border-radius: 2px 2px 0 0; }
.actual { background: var(--accent); }
.on-top { background: var(--bar); }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 12px; }
.legend i { display: inline-block; width: 9px; height: 9px; border-radius: 2px; }
.method { margin-top: 3px; font-size: 11px; }
/* Reversed, it starts scrolled to the new bytes, which are at the end. */
.request { display: flex; flex-direction: column-reverse; }
.request > div { margin-bottom: auto; }
.stretch { padding-bottom: 8px; border-inline-start: 3px solid var(--accent); }
.stretch h3 { position: sticky; top: 0; margin-bottom: 6px; padding: 5px 13px; font-size: 12px; color: var(--accent); background: var(--accent-soft); }
.stretch.fresh { border-color: var(--warn); }
.stretch.fresh h3 { color: var(--warn); background: var(--warn-soft); }
.block { display: grid; grid-template-columns: 72px 1fr; padding: 2px 13px; font: 11px/1.55 var(--mono); }
pre { font: inherit; white-space: pre-wrap; }
pre.memory { color: var(--guess); }
@media (forced-colors: active) {
  .bars span, .legend i { forced-color-adjust: none; }
  .bars [aria-pressed=true] { border-bottom: 2px solid; }
}
@media (pointer: coarse) {
  .form button { min-height: 36px; }
  .key { margin-block: -8px; padding-block: 10px; }
  input, textarea { font-size: 16px; }
}
`
