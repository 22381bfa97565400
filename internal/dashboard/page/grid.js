// A table that holds only the rows in sight. It is one stop for Tab, and has a cursor that the arrows move.

import {byId, el, fill} from './dom.js';

// As in style.css.
const rowHeight = 28;
const spare = 6;

// An add-on may be named like another column.
const keyOf = (column) => `${column.addon ?? ''}:${column.title}`;

export class Grid {
  #node = byId('grid');
  #rows = [];
  #columns = [];
  // The cursor follows the keys of its row and column, since an update may shift either.
  #key;
  #row = 0;
  #column = 0;
  #chosen;

  // chosen is called with a row, a column, and whether the cursor has merely moved there.
  constructor(chosen) {
    this.#chosen = chosen;
    this.#node.addEventListener('scroll', () => this.#draw());
    this.#node.addEventListener('keydown', (event) => this.#press(event));
    this.#node.addEventListener('click', ({target}) => {
      const cell = target.closest('#rows [aria-colindex]');
      if (cell) this.#move(cell.parentNode.ariaRowIndex - 2, cell.ariaColIndex - 1, false);
    });
    new ResizeObserver(() => this.#draw()).observe(this.#node);
  }

  show(columns, rows) {
    const was = this.#columns[this.#column];
    const column = was ? columns.findIndex((c) => keyOf(c) === keyOf(was)) : -1;
    this.#columns = columns;
    this.#rows = rows;
    const kept = rows.findIndex((row) => row.key === this.#key);
    this.#place(kept < 0 ? this.#row : kept, column < 0 ? this.#column : column);
    const {style} = this.#node;
    style.setProperty('--columns', columns.map((c) => (c.grows ? `minmax(${c.width}px, 1fr)` : `${c.width}px`)).join(' '));
    style.setProperty('--width', `${columns.reduce((sum, c) => sum + c.width, 0)}px`);
    style.scrollPaddingLeft = `${columns[0].width}px`;
    this.#node.ariaRowCount = rows.length + 1;
    fill(byId('columns'), el('div', {role: 'row', 'aria-rowindex': 1}, columns.map((c) =>
      el('div', {key: keyOf(c), role: 'columnheader', title: c.title, go: c.go}, el('span', null, c.title), c.note && el('small', null, c.note)))));
    this.#draw();
  }

  focus() {
    this.#node.focus();
  }

  // rewind is for new filters.
  rewind() {
    this.#key = undefined;
    this.#row = this.#node.scrollTop = 0;
  }

  // point puts the cursor on a cell, if that is among the rows.
  point(key, addon) {
    const row = this.#rows.findIndex((r) => r.key === key);
    if (row < 0) return;
    const stays = (this.#columns[this.#column].addon ?? '') === addon;
    this.#place(row, stays ? this.#column : this.#columns.findIndex((c) => (c.addon ?? '') === addon));
    this.#reveal();
  }

  // nextProblem opens the next add-on that is not ready, or else the next such cluster, and wraps around.
  nextProblem() {
    const width = this.#columns.length;
    const size = this.#rows.length * width;
    for (let step = 1; step <= size; step++) {
      const at = (this.#row * width + this.#column + step) % size;
      const row = this.#rows[Math.floor(at / width)];
      const column = this.#columns[at % width];
      if (column.unwell?.(row) && (column.addon || !this.#columns.some((c) => c.addon && c.unwell?.(row)))) {
        this.focus();
        this.#move(Math.floor(at / width), at % width, false);
        return;
      }
    }
  }

  #press(event) {
    const [row, column] = [this.#row, this.#column];
    const page = Math.max(Math.floor(this.#node.clientHeight / rowHeight) - 3, 1);
    const whole = event.ctrlKey || event.metaKey;
    const to = {
      ArrowUp: [row - 1, column], ArrowDown: [row + 1, column], ArrowLeft: [row, column - 1], ArrowRight: [row, column + 1],
      PageUp: [row - page, column], PageDown: [row + page, column],
      Home: [whole ? 0 : row, 0], End: [whole ? Infinity : row, Infinity], Enter: [row, column], ' ': [row, column],
    }[event.key];
    if (!to || event.altKey || !this.#rows.length) return;
    event.preventDefault();
    this.#move(...to, event.key !== 'Enter' && event.key !== ' ');
  }

  #place(row, column) {
    this.#row = Math.max(Math.min(row, this.#rows.length - 1), 0);
    this.#column = Math.max(Math.min(column, this.#columns.length - 1), 0);
    if (this.#key !== undefined || this.#row > 0) this.#key = this.#rows[this.#row]?.key;
  }

  #move(row, column, passing) {
    this.#place(row, column);
    this.#key = this.#rows[this.#row].key;
    this.#chosen(this.#rows[this.#row], this.#columns[this.#column], passing);
    this.#reveal();
  }

  #reveal() {
    const top = this.#row * rowHeight;
    const room = this.#node.clientHeight - byId('columns').offsetHeight;
    this.#node.scrollTop = Math.min(Math.max(this.#node.scrollTop, top + rowHeight - room), top);
    this.#draw();
    this.#node.querySelector('[aria-selected=true]')?.scrollIntoView({block: 'nearest', inline: 'nearest'});
  }

  #draw() {
    const body = byId('rows');
    body.style.height = `${this.#rows.length * rowHeight}px`;
    const first = Math.max(Math.floor(this.#node.scrollTop / rowHeight) - spare, 0);
    const last = first + Math.ceil(this.#node.clientHeight / rowHeight) + 2 * spare;
    body.style.paddingTop = `${first * rowHeight}px`;
    fill(body, this.#rows.slice(first, last).map((row, i) => this.#line(row, first + i)));
    const cursor = body.querySelector('[aria-selected=true]');
    if (cursor) this.#node.setAttribute('aria-activedescendant', cursor.id);
    else this.#node.removeAttribute('aria-activedescendant');
  }

  #line(row, index) {
    return el('div', {key: row.key, role: 'row', 'aria-rowindex': index + 2}, this.#columns.map((column, i) => {
      const here = index === this.#row && i === this.#column;
      return el('div', {
        key: keyOf(column), role: i ? 'gridcell' : 'rowheader', 'aria-colindex': i + 1, 'data-column': column.title, title: column.tip?.(row),
        id: here ? `cell-${index}-${i}` : undefined, 'aria-selected': here || undefined,
      }, column.show(row));
    }));
  }
}
